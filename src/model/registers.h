#pragma once

#include <array>
#include <cstdint>

namespace memprof {

/// The user-mode registers of an x86-64 thread.
struct Registers {
  static constexpr int kStackPointer = 4;
  static constexpr int kFramePointer = 5;

  /// In the order of their encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15.
  std::array<uint64_t, 16> general = {};
  uint64_t flags = 0;
};

}  // namespace memprof
