#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "arch/instruction.h"
#include "model/data_source.h"
#include "model/registers.h"

namespace memprof::arch {

/// An address as a sum of multiples of registers, which wraps as the CPU's arithmetic does.
struct Formula {
  std::array<uint64_t, Registers::kCount> weights = {};
  std::array<Extension, Registers::kCount> extensions = {};
  uint64_t constant = 0;
  uint64_t bias_weight = 0;      ///< 1 if `constant` is one of the module's own addresses.
  uint64_t mask = ~uint64_t{0};  ///< The bits of the sum that make the address.

  uint64_t evaluate(const Registers& registers, uint64_t bias) const {
    uint64_t sum = constant + bias_weight * bias;
    for (size_t i = 0; i < weights.size(); ++i) {
      uint64_t value = registers.general[i];
      if (extensions[i] == Extension::kUnsigned) value = static_cast<uint32_t>(value);
      if (extensions[i] == Extension::kSigned) value = int64_t{static_cast<int32_t>(value)};
      sum += weights[i] * value;
    }
    return sum & mask;
  }
};

/// An instruction's access to memory, and the ways to find its address, best first.
struct Access {
  uint64_t ip = 0;  ///< In the module's own addresses.
  Operation operation = Operation::kUnknown;
  uint32_t width = 0;
  bool locked = false;
  bool thread_relative = false;  ///< The formulas give an offset from the thread pointer.
  bool own_frame = false;        ///< Through the stack pointer or the frame pointer.

  /// From the registers as the sample has them. Absent if the load overwrote what it needs.
  std::optional<Formula> exact;
  /// The address of the next execution, from the same registers: a loop that follows links.
  std::optional<Formula> next;
  /// From the registers before the instruction, as a breakpoint gives them.
  std::optional<Formula> before;
  /// The part of the address that survived, which lies in the same object.
  std::optional<Formula> base;
};

}  // namespace memprof::arch
