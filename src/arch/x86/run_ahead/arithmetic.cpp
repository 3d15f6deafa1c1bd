#include "arch/x86/run_ahead/arithmetic.h"

#include <bit>

namespace memprof::arch::x86 {
namespace {

constexpr uint16_t flag_if(bool condition, uint16_t flag) {
  return condition ? flag : 0;
}

constexpr bool top_bit(uint64_t bits, unsigned bytes) {
  return (bits >> (8 * bytes - 1) & 1) != 0;
}

Computed with_flags(uint64_t bits, unsigned bytes, bool carry = false, bool overflow = false,
                    uint16_t defined = kStatusFlags) {
  bits &= mask_of(bytes);
  const uint16_t flags = flag_if(carry, kCarry) | flag_if(overflow, kOverflow) |
                         flag_if(bits == 0, kZero) | flag_if(top_bit(bits, bytes), kSign) |
                         flag_if(!__builtin_parity(bits & 0xff), kParity);
  return {{bits, true}, flags, defined};
}

Computed sum_of(uint64_t left, uint64_t right, bool carry, unsigned bytes) {
  const uint64_t sum = left + right + carry;
  return with_flags(sum, bytes, top_bit((left & right) | ((left | right) & ~sum), bytes),
                    top_bit((left ^ sum) & (right ^ sum), bytes));
}

Computed difference_of(uint64_t left, uint64_t right, bool borrow, unsigned bytes) {
  Computed result = sum_of(left, ~right, !borrow, bytes);
  result.flags ^= kCarry;
  return result;
}

Computed product_of(uint64_t left, uint64_t right, unsigned bytes) {
  int64_t product = 0;
  bool overflow =
      __builtin_mul_overflow(sign_extend(left, bytes), sign_extend(right, bytes), &product);
  overflow |= product != sign_extend(product, bytes);
  return with_flags(product, bytes, overflow, overflow, kCarry | kOverflow);
}

Computed shifted(Action action, uint64_t bits, uint64_t count, unsigned bytes) {
  const unsigned width = 8 * bytes;
  count &= bytes == 8 ? 63 : 31;
  if (count == 0) return {.value = {bits, true}, .keeps_flags = true};
  const uint16_t defined = kZero | kSign | kParity | flag_if(count < width, kCarry);
  if (action == Action::kShiftLeft) {
    return with_flags(bits << count, bytes, top_bit(bits << (count - 1), bytes), false, defined);
  }
  if (action == Action::kShiftRight || action == Action::kShiftRightSigned) {
    const uint64_t result =
        action == Action::kShiftRight ? bits >> count : sign_extend(bits, bytes) >> count;
    return with_flags(result, bytes, (bits >> (count - 1) & 1) != 0, false, defined);
  }
  const uint64_t up = (action == Action::kRotateLeft ? count : -count) % width;
  return {{(bits << up | bits >> (width - up) % width) & mask_of(bytes), true}};
}

/// bsf and bsr, whose result is undefined for zero.
Computed bit_position(uint64_t source, uint64_t position) {
  return {{position, source != 0}, flag_if(source == 0, kZero), kZero};
}

}  // namespace

Computed compute(Action action, uint64_t left, uint64_t right, bool carry, unsigned bytes) {
  constexpr uint16_t kAllButParity = kStatusFlags & ~kParity;
  const unsigned width = 8 * bytes;
  switch (action) {
    case Action::kAdd:
      return sum_of(left, right, false, bytes);
    case Action::kAddWithCarry:
      return sum_of(left, right, carry, bytes);
    case Action::kSubtract:
      return difference_of(left, right, false, bytes);
    case Action::kSubtractWithBorrow:
      return difference_of(left, right, carry, bytes);
    case Action::kAnd:
      return with_flags(left & right, bytes);
    case Action::kAndNot:
      return with_flags(~left & right, bytes, false, false, kAllButParity);
    case Action::kOr:
      return with_flags(left | right, bytes);
    case Action::kXor:
      return with_flags(left ^ right, bytes);
    case Action::kMultiply:
      return product_of(left, right, bytes);
    case Action::kZeroHighBits: {
      const uint64_t kept = right & 0xff;
      const uint64_t result = kept < width ? left & ((uint64_t{1} << kept) - 1) : left;
      return with_flags(result, bytes, kept >= width, false, kAllButParity);
    }
    case Action::kIncrement:
      return sum_of(right, 1, false, bytes);
    case Action::kDecrement:
      return difference_of(right, 1, false, bytes);
    case Action::kNegate:
      return difference_of(0, right, false, bytes);
    case Action::kNot:
      return with_flags(~right, bytes);
    case Action::kSwapBytes:
      return with_flags(__builtin_bswap64(right) >> (64 - width), bytes);
    case Action::kCountOnes:
      return with_flags(std::popcount(right), bytes, false, false, kAllButParity);
    case Action::kCountLeadingZeros:
      return with_flags(width - std::bit_width(right), bytes, right == 0, false, kCarry | kZero);
    case Action::kCountTrailingZeros:
      return with_flags(right == 0 ? width : std::countr_zero(right), bytes, right == 0, false,
                        kCarry | kZero);
    case Action::kLowestBit:
      return bit_position(right, std::countr_zero(right));
    case Action::kHighestBit:
      return bit_position(right, 63 - std::countl_zero(right | 1));
    case Action::kResetLowestBit:
      return with_flags(right & (right - 1), bytes, right == 0, false, kAllButParity);
    default:
      return shifted(action, left, right, bytes);
  }
}

uint16_t flags_read_by(uint8_t condition) {
  static constexpr uint16_t kRead[] = {kOverflow,
                                       kCarry,
                                       kZero,
                                       kCarry | kZero,
                                       kSign,
                                       kParity,
                                       kSign | kOverflow,
                                       kSign | kOverflow | kZero};
  return kRead[condition / 2];
}

bool condition_holds(uint8_t condition, uint16_t flags) {
  constexpr uint8_t kFirstSignedCondition = 12;
  flags &= flags_read_by(condition);
  if (condition >= kFirstSignedCondition && (flags & kSign) && (flags & kOverflow)) flags &= kZero;
  return (flags != 0) != (condition % 2 != 0);
}

}  // namespace memprof::arch::x86
