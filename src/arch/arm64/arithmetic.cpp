// Data processing in general registers. What can make an address or an index gets its kind; of the
// rest, only the register that is written matters.

#include <bit>

#include "arch/arm64/word.h"

namespace memprof::arch::arm64 {
namespace {

using ArithmeticKind = Instruction::Kind;

void set_move(Instruction& out, Operand source) {
  out.kind = ArithmeticKind::kMove;
  out.source = source;
  out.is_sum = out.is_wide;
}

void set_address(Instruction& out, const MemoryOperand& sum) {
  out.kind = ArithmeticKind::kLoadAddress;
  out.memory = sum;
  out.is_sum = out.is_wide;
}

void set_product(Instruction& out, Operand source, int64_t factor) {
  out.kind = ArithmeticKind::kMultiply;
  out.source = source;
  out.factor = factor;
}

int64_t power_of_two(uint32_t exponent) {
  return static_cast<int64_t>(uint64_t{1} << exponent);
}

Operand constant_of_width(Word word, uint64_t value) {
  return immediate(word.bit(31) ? static_cast<int64_t>(value) : static_cast<int32_t>(value));
}

/// A logical immediate is a run of ones, rotated within an element that repeats.
uint64_t bit_mask(Word word) {
  const uint32_t size = std::bit_floor(word.bits(22, 22) << 6 | (~word.bits(15, 10) & 63) | 1);
  uint64_t mask = ~uint64_t{0} >> (63 - word.bits(15, 10) % size);
  for (uint32_t filled = size; filled < 64; filled *= 2) mask |= mask << filled;
  return std::rotr(mask, static_cast<int>(word.bits(21, 16)));
}

void relative_address(Word word, Instruction& out) {
  constexpr uint64_t kPageBytes = 4096;
  const uint64_t offset = 4 * word.signed_bits(23, 5) + word.bits(30, 29);
  out.is_page = word.bit(31);
  out.is_wide = true;
  const uint64_t address =
      out.is_page ? (out.address & -kPageBytes) + offset * kPageBytes : out.address + offset;
  set_address(out, {.displacement = static_cast<int64_t>(address), .is_in_module = true});
}

void add_immediate(Word word, Instruction& out) {
  const int64_t amount = word.bits(21, 10) << (word.bit(22) ? 12 : 0);
  if (amount == 0) return set_move(out, register_or_sp(word.rn()));
  set_address(out, {.displacement = word.bit(30) ? -amount : amount, .base = word.rn()});
}

void logical_immediate(Word word, Instruction& out) {
  const uint32_t operation = word.bits(30, 29);
  const Operand mask = constant_of_width(word, bit_mask(word));
  if (operation == 1 && word.rn() == kStackPointer) return set_move(out, mask);
  if (operation != 0 && operation != 3) return;
  out.kind = ArithmeticKind::kAnd;
  out.left = register_or_zero(word.rn());
  out.source = mask;
}

/// Shifts to the left, and extensions, are special cases of moving a field of bits.
void bit_field(Word word, Instruction& out) {
  const uint32_t size = word.bit(31) ? 64 : 32;
  const uint32_t rotation = word.bits(21, 16) % size;
  const uint32_t top = word.bits(15, 10);
  if (word.bit(29)) return;  // It keeps the target's other bits.
  if (top < rotation) {
    set_product(out, register_or_zero(word.rn()), power_of_two(size - rotation));
    out.is_sum = out.is_wide && top + 1 == rotation;
  } else if (rotation == 0 && top == 31) {
    out.is_wide = false;
    set_move(out, register_or_zero(word.rn()));
  }
}

/// target = left + source * factor, or minus.
void add_scaled(Word word, Instruction& out, Operand left, uint32_t shift) {
  const Operand source = register_or_zero(word.rm());
  const int64_t factor = power_of_two(shift);
  if (!word.bit(30) && left.is_register() && source.is_register() && shift < 8) {
    return set_address(out, {.base = static_cast<uint8_t>(left.value),
                             .index = word.rm(),
                             .scale = static_cast<uint8_t>(factor)});
  }
  out.kind = word.bit(30) ? ArithmeticKind::kSubtract : ArithmeticKind::kAdd;
  out.left = left;
  out.source = source;
  out.factor = factor;
}

void add_extended(Word word, Instruction& out) {
  add_scaled(word, out, register_or_sp(word.rn()), word.bits(12, 10));
  out.extension = extension_of(word.bits(15, 13));
  if (!word.bit(14)) out.is_sum = false;  // It takes a byte or two of the register.
}

/// madd and msub, also from 32 bits to 64. With zero as the third input they only multiply.
void multiply_add(Word word, Instruction& out) {
  out.kind = word.bit(15) ? ArithmeticKind::kSubtract : ArithmeticKind::kAdd;
  out.left = register_or_zero(word.ra());
  out.source = register_or_zero(word.rn());
  out.multiplier = register_or_zero(word.rm());
}

/// Sets the target, and returns whether the result is kept.
bool set_target(Word word, Instruction& out, bool may_be_sp) {
  out.is_wide = word.bit(31);
  if (word.rd() == kStackPointer && !may_be_sp) return false;
  out.target = write(out, register_or_sp(word.rd()));
  return true;
}

}  // namespace

void decode_with_immediate(Word word, Instruction& out) {
  const uint32_t group = word.bits(25, 23);
  const bool sets_flags = group == 4 ? word.bits(30, 29) == 3 : word.bit(29);
  const bool is_extremum = group == 3 && word.bit(22);
  if (!set_target(word, out, group >= 2 && group <= 4 && !sets_flags && !is_extremum)) return;
  if (group <= 1) return relative_address(word, out);
  if (group == 2) return add_immediate(word, out);
  if (group == 4) return logical_immediate(word, out);
  if (group == 6) return bit_field(word, out);
  if (group != 5 || word.bit(29)) return;
  const uint64_t value = uint64_t{word.bits(20, 5)} << 16 * word.bits(22, 21);  // movz and movn
  set_move(out, constant_of_width(word, word.bit(30) ? value : ~value));
}

void decode_with_registers(Word word, Instruction& out) {
  const bool sets_only_flags = word.matches(0x1fe00000, 0x1a400000) ||
                               (word.matches(0x1fe00000, 0x1a000000) && word.bits(15, 10) != 0);
  const bool is_extended = word.matches(0x1f200000, 0x0b200000);
  const bool adds_tag = word.matches(0xffe0fc00, 0x9ac01000);
  if (sets_only_flags || !set_target(word, out, (is_extended && !word.bit(29)) || adds_tag)) return;
  if (is_extended) {
    add_extended(word, out);
  } else if (word.matches(0x1fe00000, 0x0b000000)) {
    add_scaled(word, out, register_or_zero(word.rn()), word.bits(15, 10));
  } else if (word.matches(0x1f200000, 0x0b000000)) {  // The second input is shifted right.
    out.kind = word.bit(30) ? ArithmeticKind::kSubtract : ArithmeticKind::kAdd;
    out.left = register_or_zero(word.rn());
  } else if (word.matches(0x7fe0ffe0, 0x2a0003e0)) {
    set_move(out, register_or_zero(word.rm()));
  } else if (word.matches(0x7fe00c00, 0x1a800000)) {
    out.kind = ArithmeticKind::kConditionalMove;
    out.left = register_or_zero(word.rn());
    out.source = register_or_zero(word.rm());
  } else if (word.matches(0x7f400000, 0x1b000000)) {
    multiply_add(word, out);
  }
}

}  // namespace memprof::arch::arm64
