#include "arch/x86/run_ahead/interpreter.h"

#include <algorithm>
#include <bit>

namespace memprof::arch::x86 {
namespace {

__extension__ using Wide = unsigned __int128;
__extension__ using SignedWide = __int128;

Computed compute_if_known(Action action, Value left, Value right, Value carry, unsigned bytes) {
  if (!left.known || !right.known || !carry.known) return {};
  return compute(action, left.bits, right.bits, carry.bits != 0, bytes);
}

constexpr Value kKnownZero = {0, true};

}  // namespace

const Instruction* Interpreter::step() {
  const Instruction* instruction = instructions_.at(ip_, memory_);
  if (instruction == nullptr || stores_.full()) return nullptr;
  if (instruction->uses_address()) address_ = address_of(*instruction);
  if (instruction->branches()) {
    return branch(*instruction) ? instruction : nullptr;
  }
  if (!execute(*instruction)) return nullptr;
  ip_ = instruction->end();
  return instruction;
}

// Code cannot be decoded backwards, so this tries every length. A false yes only costs time.
bool Interpreter::follows_overwriting_load(uint64_t ip) {
  constexpr uint64_t kShortestLoad = 2;
  constexpr uint64_t kLongestLoad = 10;
  for (uint64_t length = kShortestLoad; length <= kLongestLoad; ++length) {
    const Instruction* guess = instructions_.at(ip - length, memory_);
    if (guess != nullptr && guess->end() == ip && guess->overwrites_address()) return true;
  }
  return false;
}

bool Interpreter::branch(const Instruction& instruction) {
  Value target;
  if (instruction.action == Action::kJumpIf) {
    const Value taken = condition(instruction);
    target = {taken.bits != 0 ? instruction.immediate : instruction.end(), taken.known};
  } else if (instruction.action == Action::kReturn) {
    target = pop();
    general_[kRsp] += instruction.immediate;
  } else {
    target = read(instruction, instruction.target);
    if (instruction.action == Action::kCall) push({instruction.end(), true});
  }
  if (target.known) ip_ = target.bits;
  return target.known;
}

bool Interpreter::execute(const Instruction& instruction) {
  const Operand target = instruction.target;
  const Operand source = instruction.right;
  switch (instruction.action) {
    case Action::kStop:
      return false;
    case Action::kNothing:
      break;
    case Action::kOpaque:
      forget_results(instruction);
      break;
    case Action::kPrefetch:
      if (address_.known) memory_.touch(address_.bits);
      break;
    case Action::kMove:
      write(target, read(instruction, source));
      break;
    case Action::kMoveSigned:
    case Action::kSpreadSign: {
      const Value value = read(instruction, source);
      const int shift = instruction.action == Action::kSpreadSign ? 63 : 0;
      write(target,
            {static_cast<uint64_t>(sign_extend(value.bits, source.bytes) >> shift), value.known});
      break;
    }
    case Action::kMoveIf: {
      const Value holds = condition(instruction);
      const Value moved = read(instruction, source);
      write(target, !holds.known ? Value{} : holds.bits != 0 ? moved : read(instruction, target));
      break;
    }
    case Action::kSetIf:
      write(target, condition(instruction));
      break;
    case Action::kLoadAddress:
      write(target, address_of(instruction));
      break;
    case Action::kExchange:
    case Action::kExchangeAdd:
    case Action::kCompareExchange:
      exchange(instruction);
      break;
    case Action::kClear:
      write(target, kKnownZero);
      set_flags(instruction, {kKnownZero, kZero | kParity, kStatusFlags});
      break;
    case Action::kCompare:
      calculate(instruction, Action::kSubtract, false);
      break;
    case Action::kTest:
      calculate(instruction, Action::kAnd, false);
      break;
    case Action::kBitTest: {
      // In memory, a register's bit number may reach beyond the operand.
      const Value bits = instruction.memory.loads ? Value{} : read(instruction, target);
      const Value number = read(instruction, source);
      const auto carry = static_cast<uint16_t>(bits.bits >> number.bits % (8 * target.bytes) & 1);
      set_flags(instruction, {{}, carry, bits.known && number.known ? kCarry : Flag{}});
      break;
    }
    case Action::kMultiplyWide:
    case Action::kMultiplyWideSigned:
      multiply_wide(instruction);
      break;
    case Action::kDivide:
    case Action::kDivideSigned:
      return divide(instruction);
    case Action::kPush:
      push(read(instruction, source));
      break;
    case Action::kPop:
      write(target, pop());
      break;
    case Action::kLeave:
      set_general(kRsp, general(kRbp));
      set_general(kRbp, pop());
      break;
    case Action::kCopyString:
    case Action::kFillString:
      return repeat_string(instruction);
    case Action::kVectorMove:
    case Action::kVectorClear:
    case Action::kVectorPair:
      move_vector(instruction);
      break;
    case Action::kClearUpperLanes:
      for (unsigned number = 0; number < 16; ++number) known_lanes_[number] &= 0b11;
      break;
    default:
      calculate(instruction, instruction.action, true);
  }
  return true;
}

void Interpreter::calculate(const Instruction& instruction, Action action, bool keep_result) {
  const bool unary = action >= Action::kIncrement;
  const bool carries = action == Action::kAddWithCarry || action == Action::kSubtractWithBorrow;
  const Value left = unary ? kKnownZero : read(instruction, instruction.left);
  const Value right = read(instruction, instruction.right);
  const Computed result = compute_if_known(action, left, right, carries ? flag(kCarry) : kKnownZero,
                                           instruction.target.bytes);
  set_flags(instruction, result);
  if (!keep_result) return;
  write(instruction.target, result.value);
  // bsf and bsr of zero leave even the upper half of the register undefined.
  if (!result.value.known && (action == Action::kLowestBit || action == Action::kHighestBit)) {
    set_general(instruction.target.number, {});
  }
}

void Interpreter::exchange(const Instruction& instruction) {
  const unsigned bytes = instruction.target.bytes;
  const Value old = read(instruction, instruction.target);
  Value next = read(instruction, instruction.right);
  if (instruction.action == Action::kCompareExchange) {
    const Computed compared =
        compute_if_known(Action::kSubtract, general(kRax, bytes), old, kKnownZero, bytes);
    if (!compared.value.known) return forget_results(instruction);
    set_flags(instruction, compared);
    return compared.value.bits == 0 ? write(instruction.target, next)
                                    : set_general(kRax, old, bytes);
  }
  if (instruction.action == Action::kExchangeAdd) {
    const Computed sum = compute_if_known(Action::kAdd, old, next, kKnownZero, bytes);
    set_flags(instruction, sum);
    next = sum.value;
  }
  write(instruction.right, old);
  write(instruction.target, next);
}

void Interpreter::multiply_wide(const Instruction& instruction) {
  const unsigned bytes = instruction.right.bytes;
  const Value left = general(kRax, bytes);
  const Value right = read(instruction, instruction.right);
  if (bytes == 1 || !left.known || !right.known) return forget_results(instruction);
  const bool is_signed = instruction.action == Action::kMultiplyWideSigned;
  const auto widen = [&](uint64_t bits) {
    return is_signed ? static_cast<Wide>(sign_extend(bits, bytes)) : Wide{bits};
  };
  const Wide product = widen(left.bits) * widen(right.bits);
  const uint64_t low = static_cast<uint64_t>(product) & mask_of(bytes);
  set_general(kRax, {low, true}, bytes);
  set_general(kRdx, {static_cast<uint64_t>(product >> 8 * bytes), true}, bytes);
  constexpr uint16_t kBoth = kCarry | kOverflow;
  set_flags(instruction, {{}, product == widen(low) ? uint16_t{0} : kBoth, kBoth});
}

bool Interpreter::divide(const Instruction& instruction) {
  const unsigned bytes = instruction.right.bytes;
  const Value low = general(kRax, bytes);
  const Value high = general(kRdx, bytes);
  const Value divisor = read(instruction, instruction.right);
  if (bytes == 1 || !low.known || !high.known || !divisor.known) {
    forget_results(instruction);
    return true;
  }
  if (divisor.bits == 0) return false;
  Wide quotient = 0;
  if (instruction.action == Action::kDivide) {
    quotient = (Wide{high.bits} << 8 * bytes | low.bits) / divisor.bits;
    if (quotient > mask_of(bytes)) return false;
  } else {
    const SignedWide dividend = SignedWide{sign_extend(high.bits, bytes)} << 8 * bytes | low.bits;
    const int64_t by = sign_extend(divisor.bits, bytes);
    quotient = by == -1 ? -static_cast<Wide>(dividend) : static_cast<Wide>(dividend / by);
    if (static_cast<SignedWide>(quotient) != sign_extend(static_cast<uint64_t>(quotient), bytes)) {
      return false;
    }
  }
  const auto whole = static_cast<uint64_t>(quotient);
  set_general(kRax, {whole, true}, bytes);
  set_general(kRdx, {low.bits - whole * divisor.bits, true}, bytes);
  set_flags(instruction, {});
  return true;
}

bool Interpreter::repeat_string(const Instruction& instruction) {
  constexpr uint64_t kMaxRepeats = 256;
  const unsigned bytes = instruction.target.bytes;
  const bool copies = instruction.action == Action::kCopyString;
  const Value count = instruction.repeats ? general(kRcx) : Value{1, true};
  if (backwards_ || !count.known || count.bits > kMaxRepeats) return false;
  if (!general(kRdi).known || (copies && !general(kRsi).known)) return false;
  for (uint64_t i = 0; i < count.bits; ++i) {
    store(general(kRdi), bytes, copies ? load(general_[kRsi], bytes) : general(kRax, bytes));
    general_[kRdi] += bytes;
    if (copies) general_[kRsi] += bytes;
  }
  if (instruction.repeats) general_[kRcx] = 0;
  return true;
}

void Interpreter::move_vector(const Instruction& instruction) {
  Lanes lanes;
  lanes.fill(kKnownZero);
  if (instruction.action == Action::kVectorMove) {
    lanes = read_lanes(instruction, instruction.right);
  } else if (instruction.action == Action::kVectorPair) {
    if (instruction.target.bytes > 16) return forget_results(instruction);
    lanes[0] = lane(instruction.left.number, 0);
    lanes[1] = read_lanes(instruction, instruction.right)[0];
  }

  const Operand target = instruction.target;
  if (target.kind == Operand::Kind::kVector) {
    // The lanes above are kept or cleared, depending on the encoding, and become unknown.
    const unsigned count = std::max(target.bytes / 8, 2);
    known_lanes_[target.number] = 0;
    for (unsigned i = 0; i < count; ++i) {
      vectors_[target.number][i] = lanes[i].bits;
      known_lanes_[target.number] |= static_cast<uint8_t>(lanes[i].known << i);
    }
  } else if (target.bytes <= 8) {
    write(target, lanes[0]);
  } else {
    for (unsigned i = 0; 8 * i < target.bytes; ++i) {
      store({address_.bits + 8 * i, address_.known}, 8, lanes[i]);
    }
  }
}

void Interpreter::forget_results(const Instruction& instruction) {
  const unsigned size = instruction.memory_bytes();
  // The value is of no use, but the load is one that the program waits for.
  if (instruction.memory.loads && instruction.action == Action::kOpaque) {
    read_lanes(instruction, {Operand::Kind::kMemory, 0, instruction.memory_bytes()});
  }
  for (unsigned done = 0; instruction.memory.stores && done < size; done += 8) {
    store({address_.bits + done, address_.known}, std::min(size - done, 8U), {});
  }
  for (unsigned set = instruction.written_general; set != 0; set &= set - 1) {
    set_general(std::countr_zero(set), {});
  }
  for (uint32_t set = instruction.written_vectors; set != 0; set &= set - 1) {
    known_lanes_[std::countr_zero(set)] = 0;
  }
  set_flags(instruction, {});
}

}  // namespace memprof::arch::x86
