#pragma once

#include <string>

#include "query/table/shortfall.h"

namespace memprof::render {

/// What was lost, and after a semicolon the option that helps.
std::string shortfall_warning(const query::Shortfall& shortfall);

}  // namespace memprof::render
