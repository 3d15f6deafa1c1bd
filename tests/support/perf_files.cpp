#include "support/perf_files.h"

#include <fstream>
#include <sstream>

#include "formats/perf_data/file.h"

namespace memprof::test {

std::unique_ptr<Recording> open_perf_path(const std::string& path) {
  return formats::open_perf_file(open_regular_file(path), path);
}

std::vector<RawSample> all_samples(const Recording& recording) {
  std::vector<RawSample> samples;
  Batch batch;
  for (size_t chunk = 0; chunk < recording.chunk_count(); ++chunk) {
    recording.read_chunk(chunk, ColumnSet::all(), batch);
    auto callers = batch.callers().begin();
    for (size_t i = 0; i < batch.size(); ++i) {
      const Sample sample = batch.at(i);
      const auto first = std::exchange(callers, callers + static_cast<ptrdiff_t>(sample.depth));
      samples.push_back({sample, {first, callers}});
    }
  }
  return samples;
}

std::vector<std::vector<std::string>> read_tsv(const std::string& path) {
  std::vector<std::vector<std::string>> rows;
  std::ifstream file(path);
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::istringstream cells(line);
    std::vector<std::string>& row = rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, '\t');) row.push_back(cell);
  }
  return rows;
}

}  // namespace memprof::test
