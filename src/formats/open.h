#pragma once

#include <memory>
#include <string>

#include "model/recording.h"

namespace memprof::formats {

/// Opens a memprof.data or a perf.data, told apart by content. "-" is standard input.
std::unique_ptr<Recording> open_recording(const std::string& path);

}  // namespace memprof::formats
