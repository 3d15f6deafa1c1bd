#pragma once

#include <cstdint>
#include <optional>

namespace memprof {

/// Whether a column has had more than one value.
struct Variety {
  std::optional<uint64_t> first;
  bool several = false;

  void add(uint64_t value) {
    several = several || (first && *first != value);
    first = value;
  }
  void add(const Variety& other) {
    if (other.first) add(*other.first);
    several = several || other.several;
  }
};

}  // namespace memprof
