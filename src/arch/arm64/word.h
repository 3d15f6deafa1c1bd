#pragma once

// An A64 instruction is one aligned 32-bit word. The masks in this folder are those of the encoding
// index in Arm's Architecture Reference Manual. Registers 0 to 30 are x0 to x30, and 31 is sp.

#include <cstdint>
#include <optional>
#include <string_view>

#include "arch/instruction.h"

namespace memprof::arch::arm64 {

inline constexpr uint8_t kWordBytes = 4;
inline constexpr uint8_t kFramePointer = 29;
inline constexpr uint8_t kLinkRegister = 30;
/// As a base, and in a few sums. Elsewhere the number stands for zero.
inline constexpr uint8_t kStackPointer = 31;

struct Word {
  /// Nothing if `code` is too short.
  static std::optional<Word> at_start_of(std::string_view code) {
    if (code.size() < kWordBytes) return std::nullopt;
    Word word;
    for (int i = 0; i < kWordBytes; ++i)
      word.value |= uint32_t{static_cast<uint8_t>(code[i])} << 8 * i;
    return word;
  }

  bool matches(uint32_t mask, uint32_t wanted) const { return (value & mask) == wanted; }
  bool bit(int place) const { return (value >> place & 1) != 0; }
  uint32_t bits(int high, int low) const { return value << (31 - high) >> (31 - high + low); }
  int64_t signed_bits(int high, int low) const {
    return static_cast<int32_t>(value << (31 - high)) >> (31 - high + low);
  }

  // The register fields, by the manual's names.
  uint8_t rd() const { return value & 31; }
  uint8_t rn() const { return value >> 5 & 31; }
  uint8_t ra() const { return value >> 10 & 31; }
  uint8_t rm() const { return value >> 16 & 31; }

  bool is_load_or_store() const { return matches(0x0a000000, 0x08000000); }
  bool is_simd_or_float() const { return matches(0x0e000000, 0x0e000000); }
  bool is_sve() const { return matches(0x1e000000, 0x04000000); }

  uint32_t value = 0;
};

inline Operand immediate(int64_t value) {
  return {Operand::Kind::kImmediate, value};
}
inline Operand register_or_sp(uint8_t number) {
  return {Operand::Kind::kRegister, number};
}
inline Operand register_or_zero(uint8_t number) {
  return number == kStackPointer ? immediate(0) : register_or_sp(number);
}

/// Notes that the instruction writes the operand, and returns it.
inline Operand write(Instruction& out, Operand operand) {
  if (operand.is_register()) out.written |= 1U << operand.value;
  return operand;
}

/// What the three bits of an extended register's option do to it, if it keeps 32 bits or more.
inline Extension extension_of(uint32_t option) {
  return option == 2 ? Extension::kUnsigned : option == 6 ? Extension::kSigned : Extension::kNone;
}

// Each fills in `out`, which has its address, for its part of the encoding space.
void decode_load_or_store(Word word, Instruction& out);
void decode_structure_access(Word word, Instruction& out);
void decode_sve_access(Word word, Instruction& out);
void decode_with_immediate(Word word, Instruction& out);
void decode_with_registers(Word word, Instruction& out);

}  // namespace memprof::arch::arm64
