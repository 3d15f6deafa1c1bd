#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace memprof::test {

/// A recording built in code. It starts with one timer event, and is self-contained.
struct MadeRecording final : Recording {
  static constexpr size_t kChunkSamples = 1000;

  MadeRecording();

  /// Adds a readable and writable mapping.
  Mapping& map(uint32_t pid, uint64_t start, uint64_t end, const std::string& path,
               uint64_t time_ns = 0);

  size_t chunk_count() const override;
  void read_chunk(size_t index, ColumnSet columns, Batch& batch) const override;

  /// A profile of a copy.
  profile::Profile profile() const;
  void save(const std::string& path) const;

  std::vector<Sample> samples;  ///< Without callers.
};

}  // namespace memprof::test
