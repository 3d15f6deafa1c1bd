#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "model/recording.h"

namespace memprof::formats {

/// Whether a file that begins with these eight bytes or more is of either kind.
bool is_recording(std::string_view start);

/// Opens a memprof.data or a perf.data, told apart by content. "-" is standard input.
std::unique_ptr<Recording> open_recording(const std::string& path);

}  // namespace memprof::formats
