#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memprof {

/// The user-mode registers of a thread.
struct Registers {
  /// Room for every CPU that is decoded. It may be raised to 32 with no other change.
  static constexpr size_t kCount = 16;

  std::array<uint64_t, kCount> general = {};  ///< Numbered as the CPU's instructions number them.
  uint64_t flags = 0;
};

}  // namespace memprof
