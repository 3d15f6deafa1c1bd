#pragma once

#include <string>

#include "query/table/unnamed_code.h"

namespace memprof::render {

/// The file, its share, the cause and the remedy, without a full stop.
std::string unnamed_code_sentence(const query::UnnamedCode& code);

}  // namespace memprof::render
