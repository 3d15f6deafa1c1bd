#pragma once

#include <cstdint>

namespace memprof {

/// From 0 to 1; 0 if the whole is.
constexpr double share_of(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace memprof
