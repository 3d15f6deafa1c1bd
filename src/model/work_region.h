#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace memprof {

/// A benchmark, or a part of the run that the program has named.
struct WorkRegion {
  /// A time during which a thread was in it, and in no region within it.
  struct Span {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;

    bool operator==(const Span&) const = default;
  };

  std::string name;
  double work = 0;  ///< Iterations, or whatever the program counts. 0 if it is not known.
  std::vector<Span> spans;

  bool operator==(const WorkRegion&) const = default;
};

}  // namespace memprof
