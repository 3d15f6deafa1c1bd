#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arch/x86/access.h"

namespace memprof::decode {

/// What sampling needs to know about one x86-64 instruction. Decoding allocates nothing.
struct X86Instruction {
  enum class Flow : uint8_t { kNext, kBranch, kJump, kCall, kStop };
  static constexpr uint8_t kAnyFlags = 16;

  uint64_t address = 0;
  uint8_t length = 0;
  Flow flow = Flow::kNext;
  std::optional<uint64_t> target;  ///< Of a direct branch or jump.
  uint8_t condition = kAnyFlags;   ///< Of a branch: the low four bits of its opcode.
  bool repeats = false;            ///< A string instruction with a repeat prefix.
  bool fuses = false;              ///< May retire as one with a branch that follows.
  bool sets_frame_pointer = false;
  uint16_t written = 0;  ///< A bit for each general register.

  /// The one register that it sets to a sum of registers, and that sum.
  int assigned = -1;
  Formula value;

  /// Its accesses, with `exact` and `base` in terms of the registers after it. Only a string
  /// instruction has a second.
  std::optional<Access> access;
  std::optional<Access> second_access;

  uint64_t end() const { return address + length; }
};

/// `bytes` start at `address`. Nothing if they are no instruction.
std::optional<X86Instruction> decode_x86(std::string_view bytes, uint64_t address);
/// The same but only up to `condition`, and several times faster.
std::optional<X86Instruction> decode_x86_flow(std::string_view bytes, uint64_t address);

/// Whether a branch with that condition is taken, given the flags register.
bool x86_condition_holds(uint8_t condition, uint64_t flags);

}  // namespace memprof::decode
