#pragma once

#include <string_view>

#include "model/recording.h"

namespace memprof::render {

/// Why a recording has no samples, and after a semicolon the remedy.
std::string_view describe_empty_cause(EmptyCause cause);

}  // namespace memprof::render
