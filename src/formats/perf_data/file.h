#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "model/recording.h"

namespace memprof::formats {

/// Whether a file that starts with these eight bytes is a perf.data, of either byte order.
bool is_perf_magic(std::string_view start);

/// Opens a perf.data in file or pipe mode from a seekable descriptor. Messages call it `name`.
std::unique_ptr<Recording> open_perf_file(Fd file, const std::string& name);
/// Opens what `perf record --threads` or `--kcore` wrote.
std::unique_ptr<Recording> open_perf_directory(const std::string& path);

/// Writes a perf.data that stock perf opens, to a seekable descriptor.
void write_perf_file(const Recording& recording, int fd, const std::string& name);

}  // namespace memprof::formats
