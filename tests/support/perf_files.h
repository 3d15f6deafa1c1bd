#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"

namespace memprof::test {

std::unique_ptr<Recording> open_perf_path(const std::string& path);
/// Every sample with its callers, chunk by chunk.
std::vector<RawSample> all_samples(const Recording& recording);
/// The rows of a file of tab-separated values, without its heading.
std::vector<std::vector<std::string>> read_tsv(const std::string& path);

}  // namespace memprof::test
