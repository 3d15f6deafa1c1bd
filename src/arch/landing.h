#pragma once

#include <cstdint>

namespace memprof::arch {

/// Where a core takes an interrupt that comes while it waits for an access: how many instructions
/// after that. At 0 the access has not happened, and the registers are those from before it.
struct Landing {
  uint8_t nearest = 1;  ///< 0 or 1.
  uint8_t usual = 1;
  uint8_t farthest = 1;

  bool operator==(const Landing&) const = default;
};

inline constexpr Landing kOnTheAccess = {0, 0, 0};

}  // namespace memprof::arch
