#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/hash.h"
#include "model/work_region.h"

namespace memprof::profile {

/// Which region a moment of a thread is in. A thread that never enters one itself, such as a worker
/// of a pool, is in the one that its process entered last.
class RegionIndex {
 public:
  RegionIndex() = default;
  explicit RegionIndex(std::span<const WorkRegion> regions);

  std::optional<uint32_t> find(uint64_t pid, uint64_t tid, uint64_t time_ns) const;

 private:
  struct Entry {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint32_t region = 0;
  };

  /// By process and thread, each in time order. Thread 0 has those of all.
  HashMap<std::pair<uint64_t, uint64_t>, std::vector<Entry>> entries_;
};

}  // namespace memprof::profile
