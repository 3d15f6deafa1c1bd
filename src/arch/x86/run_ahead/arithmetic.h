#pragma once

#include <cstdint>

#include "arch/x86/instruction.h"

namespace memprof::arch::x86 {

/// Up to 64 bits, zero-extended, that may be unknown.
struct Value {
  uint64_t bits = 0;
  bool known = false;
};

constexpr uint64_t mask_of(unsigned bytes) {
  return ~uint64_t{0} >> (64 - 8 * bytes) % 64;
}
constexpr int64_t sign_extend(uint64_t bits, unsigned bytes) {
  return static_cast<int64_t>(bits << (64 - 8 * bytes)) >> (64 - 8 * bytes);
}

struct Computed {
  Value value;
  uint16_t flags = 0;
  uint16_t defined_flags = 0;  ///< Of the others, those that the instruction writes are unknown.
  bool keeps_flags = false;    ///< As a shift by zero does.
};

/// The result of an action from kAdd on, at a width of `bytes`.
Computed compute(Action action, uint64_t left, uint64_t right, bool carry, unsigned bytes);

/// The flags that a condition code reads, and whether it holds.
uint16_t flags_read_by(uint8_t condition);
bool condition_holds(uint8_t condition, uint16_t flags);

}  // namespace memprof::arch::x86
