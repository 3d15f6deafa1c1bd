#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memprof {

/// The user-mode registers of a thread.
struct Registers {
  /// Room for every CPU that is decoded.
  static constexpr size_t kCount = 32;
  static constexpr uint64_t kUnknownFlags = ~uint64_t{0};

  std::array<uint64_t, kCount> general = {};  ///< Numbered as the CPU's instructions number them.
  uint64_t flags = 0;
};

}  // namespace memprof
