#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace memprof::profile {

/// A sampled instruction, or a call on the way to it.
struct PathStep {
  uint64_t function = 0;  ///< Its id under the `sym` key.
  uint64_t address = 0;   ///< In the function's module; 0 if the function has no symbol.

  auto operator<=>(const PathStep&) const = default;
};

struct CallPath {
  std::vector<PathStep> steps;  ///< Innermost first.
  bool is_cut = false;

  auto operator<=>(const CallPath&) const = default;
};

/// Numbers a recording's paths as they are met, so that one word can stand for a path. Threads may
/// share it, and so the order of the numbers means nothing.
class PathTable {
 public:
  uint32_t number_of(const CallPath& path) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, added] = numbers_.try_emplace(path, static_cast<uint32_t>(paths_.size()));
    if (added) paths_.push_back(&entry->first);
    return entry->second;
  }

  const CallPath& operator[](uint64_t number) const {
    const std::scoped_lock lock(mutex_);
    return *paths_[number];
  }

 private:
  mutable std::mutex mutex_;
  std::map<CallPath, uint32_t> numbers_;
  std::vector<const CallPath*> paths_;
};

}  // namespace memprof::profile
