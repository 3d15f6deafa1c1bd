// The interpreter's registers, flags and memory.

#include <algorithm>

#include "arch/x86/run_ahead/interpreter.h"

namespace memprof::arch::x86 {

void Interpreter::start(uint64_t ip, const Registers& registers, uint64_t thread_pointer,
                        std::span<const uint64_t> xmm) {
  constexpr uint64_t kDirectionFlag = 1 << 10;
  ip_ = ip;
  thread_pointer_ = thread_pointer;
  std::copy_n(registers.general.begin(), general_.size(), general_.begin());
  unknown_bytes_ = {};
  flags_ = registers.flags & kStatusFlags;
  unknown_flags_ = 0;
  backwards_ = (registers.flags & kDirectionFlag) != 0;
  known_lanes_ = {};
  for (size_t word = 0; word < xmm.size(); ++word) {
    vectors_[word / 2][word % 2] = xmm[word];
    known_lanes_[word / 2] = 0b11;
  }
  stores_.clear();
  instructions_.begin_run();
}

Value Interpreter::address_of(const Instruction& instruction) const {
  const MemoryOperand& memory = instruction.memory;
  Value address = {static_cast<uint64_t>(memory.displacement),
                   !memory.has_unknown_base && !memory.has_unknown_index};
  const auto add = [&](uint8_t number, uint64_t scale) {
    if (number == kNoRegister) return;
    address.bits += general_[number] * scale;
    address.known &= unknown_bytes_[number] == 0;
  };
  add(memory.base, 1);
  add(memory.index, memory.scale);
  if (memory.is_narrow) address.bits &= mask_of(4);
  if (memory.is_thread_relative) address.bits += thread_pointer_;
  return address;
}

Value Interpreter::condition(const Instruction& instruction) const {
  return {condition_holds(instruction.condition, flags_),
          (unknown_flags_ & flags_read_by(instruction.condition)) == 0};
}

Value Interpreter::load(uint64_t address, unsigned bytes) {
  Value value;
  value.known = memory_.load(ip_, address, &value.bits, bytes);
  return stores_.overlay(address, bytes, value);
}

void Interpreter::store(Value address, unsigned bytes, Value value) {
  if (!address.known) return;
  memory_.touch(address.bits);
  stores_.store(address.bits, bytes, value);
}

Value Interpreter::read(const Instruction& instruction, Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::kGeneral:
      return general(operand.number, operand.bytes);
    case Operand::Kind::kHighByte:
      return {general_[operand.number] >> 8 & 0xff, (unknown_bytes_[operand.number] & 0b10) == 0};
    case Operand::Kind::kImmediate:
      return {instruction.immediate, true};
    case Operand::Kind::kMemory:
      return address_.known ? load(address_.bits, operand.bytes) : Value{};
    default:
      return {};
  }
}

Interpreter::Lanes Interpreter::read_lanes(const Instruction& instruction, Operand operand) {
  Lanes lanes;
  lanes.fill({0, true});
  const unsigned size = operand.bytes;
  if (operand.kind == Operand::Kind::kVector) {
    for (unsigned i = 0; 8 * i < size; ++i) lanes[i] = lane(operand.number, i);
    lanes[0].bits &= mask_of(std::min(size, 8U));
  } else if (size <= 8) {
    lanes[0] = read(instruction, operand);
  } else {
    std::array<uint64_t, kLanes> words = {};
    const bool known = address_.known && memory_.load(ip_, address_.bits, words.data(), size);
    for (unsigned i = 0; 8 * i < size; ++i) {
      lanes[i] =
          address_.known ? stores_.overlay(address_.bits + 8 * i, 8, {words[i], known}) : Value{};
    }
  }
  return lanes;
}

void Interpreter::set_general(unsigned number, Value value, unsigned bytes) {
  // A write of four bytes clears the rest of the register; a narrower one keeps it.
  const uint64_t kept_bits = bytes < 4 ? general_[number] & ~mask_of(bytes) : 0;
  const unsigned written = (1U << bytes) - 1;
  const unsigned kept_unknown = bytes < 4 ? unknown_bytes_[number] & ~written : 0;
  general_[number] = kept_bits | (value.bits & mask_of(bytes));
  unknown_bytes_[number] = static_cast<uint8_t>(kept_unknown | (value.known ? 0 : written));
}

void Interpreter::write(Operand operand, Value value) {
  if (operand.kind == Operand::Kind::kGeneral) {
    set_general(operand.number, value, operand.bytes);
  } else if (operand.kind == Operand::Kind::kMemory) {
    store(address_, operand.bytes, value);
  } else if (operand.kind == Operand::Kind::kHighByte) {
    uint64_t& bits = general_[operand.number];
    uint8_t& unknown = unknown_bytes_[operand.number];
    bits = (bits & ~uint64_t{0xff00}) | (value.bits & 0xff) << 8;
    unknown = value.known ? unknown & 0b11111101 : unknown | 0b10;
  }
}

void Interpreter::set_flags(const Instruction& instruction, const Computed& computed) {
  if (computed.keeps_flags) return;
  const uint16_t written = instruction.written_flags;
  flags_ = (flags_ & ~written) | (computed.flags & written);
  unknown_flags_ = (unknown_flags_ & ~written) | (written & ~computed.defined_flags);
}

void Interpreter::push(Value value) {
  general_[kRsp] -= 8;
  store(general(kRsp), 8, value);
}

Value Interpreter::pop() {
  const Value top = general(kRsp);
  general_[kRsp] += 8;
  return top.known ? load(top.bits, 8) : Value{};
}

}  // namespace memprof::arch::x86
