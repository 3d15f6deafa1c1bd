#include "naming/typing/function_model.h"

#include <algorithm>

#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

using Base = FlowValue::Base;
using arch::Instruction;
using arch::Operand;

constexpr size_t kMaxHintsPerInstruction = 32;
constexpr size_t kMaxSlots = 64;

/// Whether it has a memory operand that may point at a variable, unlike the stack slot of a push.
bool names_memory(const Instruction& instruction) {
  return instruction.memory.width != 0 &&
         (!instruction.memory.is_implied || instruction.kind == Instruction::Kind::kFill);
}

/// Once the stack pointer has moved by an unknown amount, offsets from it mean something only among
/// themselves. It is put far from the frame's base, at a place that is this instruction's own.
FlowValue detached_stack(size_t index) {
  return FlowValue::at(Base::kFrame, -(static_cast<int64_t>(index + 1) << 32));
}

FlowValue address_from(const arch::MemoryOperand& memory, const FlowValue& base,
                       const FlowState& state) {
  FlowValue address = FlowValue::constant(memory.displacement) + base;
  if (memory.is_thread_relative) address = address + FlowValue::at(Base::kThread);
  if (memory.has_unknown_index) return address + FlowValue() * memory.scale;
  if (memory.index == arch::kNoRegister) return address;
  return address + state.registers[memory.index] * memory.scale;
}

FlowValue address_in(const arch::MemoryOperand& memory, const FlowState& state) {
  const bool has_base = memory.base != arch::kNoRegister;
  return address_from(memory, has_base ? state.registers[memory.base] : FlowValue::constant(0),
                      state);
}

void store_slot(FlowState& state, const FlowValue& address, uint32_t width,
                const FlowValue& value) {
  if (!address.is_exact(Base::kFrame)) return;
  std::erase_if(state.slots, [&](const auto& slot) {
    return static_cast<uint64_t>(slot.first) - address.offset + 7 < width + 7U;
  });
  // A number there might be changed by a callee, but a pointer would keep its type.
  if (width == 8 && !value.is_number() && state.slots.size() < kMaxSlots) {
    state.slots.emplace_back(address.offset, value);
  }
}

void add_once(std::vector<FunctionModel::Hint>& hints, const FunctionModel::Hint& hint) {
  if (hints.size() < kMaxHintsPerInstruction && std::ranges::find(hints, hint) == hints.end()) {
    hints.push_back(hint);
  }
}

/// What must have held before the instruction, for `hint` to hold after it.
std::optional<FunctionModel::Hint> hint_before(const Instruction& instruction,
                                               const FunctionModel::Hint& hint) {
  if (!instruction.writes(hint.number)) return hint;
  if (instruction.write_back.is_immediate() && hint.number == instruction.memory.base)
    return {{hint.number, hint.value - FlowValue::constant(instruction.write_back.value)}};
  if (!instruction.is_wide || !instruction.target.is_register()) return std::nullopt;
  if (instruction.kind == Instruction::Kind::kMove && instruction.source.is_register()) {
    return {{static_cast<int>(instruction.source.value), hint.value}};
  }
  const arch::MemoryOperand& memory = instruction.memory;
  if (instruction.kind != Instruction::Kind::kLoadAddress || memory.base == arch::kNoRegister ||
      memory.index != arch::kNoRegister) {
    return std::nullopt;
  }
  return {{memory.base, hint.value - FlowValue::constant(memory.displacement)}};
}

/// Gives an origin to each varying number that the instruction copies or computes with.
void name_numbers(const Instruction& instruction, size_t index, FlowState& state) {
  const bool reads_register = instruction.source.is_register();
  const std::array<int, 3> inputs = {
      reads_register ? static_cast<int>(instruction.source.value) : arch::kNoRegister,
      instruction.memory.base, instruction.memory.index};
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input] == arch::kNoRegister) continue;
    FlowValue& value = state.registers[inputs[input]];
    if (value.is_number() && value.stride != 0 && value.origin == 0) {
      value.origin = static_cast<uint32_t>(index * inputs.size() + input + 1);
    }
  }
}

FlowValue product_of(const FlowValue& a, const FlowValue& b) {
  if (b.is_exact(Base::kNumber)) return a * b.offset;
  return a.is_exact(Base::kNumber) ? b * a.offset : FlowValue();
}

}  // namespace

const FlowValue* FlowState::slot_at(int64_t offset) const {
  const auto found = std::ranges::find(slots, offset, &std::pair<int64_t, FlowValue>::first);
  return found != slots.end() ? &found->second : nullptr;
}

FunctionModel::FunctionModel(const arch::Architecture& architecture, ModuleTypes& types,
                             binary::AddressRange code)
    : abi_(architecture.abi),
      types_(types),
      facts_(types.info().function_facts(code.start)),
      instructions_(
          architecture.decode_all(types.elf().bytes_at(code.start, code.size()), code.start)),
      hints_(instructions_.size()),
      hindsight_(instructions_.size()) {
  for (Instruction& fill : instructions_) {
    if (fill.kind != Instruction::Kind::kFill) continue;
    fill.memory.has_unknown_index = true;
    fill.memory.scale = static_cast<uint8_t>(fill.memory.width);
  }
  for (const binary::VariablePlace& place : facts_.places) {
    if (place.dwarf_register >= std::ssize(abi_.from_dwarf)) continue;
    if (place.code.start >= code.end || place.code.end <= code.start) continue;
    if (place.is_in_memory) in_memory_.push_back(&place);
    if (place.dwarf_register != binary::VariablePlace::kCallFrame) add_hints(place);
  }
  std::ranges::reverse(in_memory_);
  if (facts_.entry != 0 && facts_.calls.empty()) look_up_callees();
  for (size_t index = instructions_.size(); index-- > 1;) add_hindsight(index - 1);
}

// Compilers describe calls only when they optimise.
void FunctionModel::look_up_callees() {
  for (const Instruction& instruction : instructions_) {
    if (instruction.kind == Instruction::Kind::kCall && instruction.target.is_immediate()) {
      facts_.calls[instruction.end()] = types_.info().call_facts(instruction.target.value);
    }
  }
}

void FunctionModel::add_hints(const binary::VariablePlace& place) {
  // An argument that is passed by reference lies where its register points.
  const bool is_reference = place.is_parameter && place.offset == 0 && place.piece_offset == 0;
  if (place.is_in_memory ? !is_reference
                         : place.piece_size != 8 || place.piece_offset >= TypedOffset::kAnywhere)
    return;
  const FlowValue pointer =
      place.is_in_memory
          ? FlowValue::pointer_to(place.type)
          : types_.stored_at({place.type, static_cast<uint32_t>(place.piece_offset)});
  const int number = abi_.from_dwarf[place.dwarf_register];
  if (pointer.is_number() || number == abi_.stack_pointer) return;
  const Hint hint{number, pointer - FlowValue::constant(place.offset)};
  for (size_t index = first_at_or_after(place.code.start);
       index < instructions_.size() && instructions_[index].address < place.code.end; ++index) {
    add_once(hints_[index], hint);
  }
}

// It stops at a branch, which may be the test of an object's type that comes before a cast.
void FunctionModel::add_hindsight(size_t index) {
  const Instruction& instruction = instructions_[index];
  if (!falls_through(index) || instruction.kind == Instruction::Kind::kBranch ||
      instruction.kind == Instruction::Kind::kCall)
    return;
  for (const auto* later : {&hints_[index + 1], &hindsight_[index + 1]}) {
    for (const Hint& hint : *later) {
      const auto earlier = hint_before(instruction, hint);
      if (earlier && std::ranges::find(hints_[index], *earlier) == hints_[index].end()) {
        add_once(hindsight_[index], *earlier);
      }
    }
  }
}

size_t FunctionModel::first_at_or_after(uint64_t address) const {
  return std::ranges::lower_bound(instructions_, address, {}, &Instruction::address) -
         instructions_.begin();
}

std::optional<size_t> FunctionModel::index_at(uint64_t address) const {
  const size_t after = first_at_or_after(address + 1);
  if (after == 0 || address - instructions_[after - 1].address >= instructions_[after - 1].length) {
    return std::nullopt;
  }
  return after - 1;
}

std::optional<size_t> FunctionModel::jump_target(size_t index) const {
  const Instruction& instruction = instructions_[index];
  return instruction.jumps_directly() ? index_at(instruction.target.value) : std::nullopt;
}

bool FunctionModel::falls_through(size_t index) const {
  return index + 1 < instructions_.size() && instructions_[index].continues() &&
         !call_facts(index).never_returns;
}

binary::CallFacts FunctionModel::call_facts(size_t index) const {
  const Instruction& instruction = instructions_[index];
  if (instruction.kind != Instruction::Kind::kCall) return {};
  const auto found = facts_.calls.find(instruction.end());
  return found != facts_.calls.end() ? found->second : binary::CallFacts();
}

FlowState FunctionModel::entry_state() const {
  FlowState state;
  // The cold part of a function is entered with its frame already made.
  const bool is_entry = !instructions_.empty() && instructions_.front().address == facts_.entry;
  state.registers[abi_.stack_pointer] =
      is_entry ? FlowValue::at(Base::kFrame, -abi_.return_address_bytes)
               : detached_stack(instructions_.size());
  return state;
}

void FunctionModel::apply_hints(size_t index, FlowState& state) const {
  for (const Hint& hint : hints_[index]) {
    FlowValue& value = state.registers[hint.number];
    if (value == hint.value || value.base == Base::kAllocation) continue;
    // What was followed may know more: that the hint's type is a member of something, or an
    // element.
    const FlowValue followed = types_.as_object(value);
    const bool is_part =
        types_.holds(followed - FlowValue::constant(hint.value.offset), hint.value.type);
    const bool is_view = !has_members(types_.type(hint.value.type)) &&
                         types_.type(hint.value.type)->size == 1 &&
                         types_.place_of(followed).type != 0;
    // A register that points at one object may also be a fixed distance from another.
    const bool is_neighbour = hint.value.offset != 0 && types_.place_of(hint.value).type == 0 &&
                              types_.place_of(followed).type != 0;
    if (!is_part && !is_view && !is_neighbour && !value.is_exact(Base::kFrame)) value = hint.value;
  }
}

FlowValue FunctionModel::operand_address(size_t index, const FlowState& state) const {
  const arch::MemoryOperand& memory = instructions_[index].memory;
  const FlowValue followed = address_in(memory, state);
  if (followed.base == Base::kFrame || types_.place_of(types_.as_object(followed)).type != 0)
    return followed;
  for (const auto* hints : {&hints_[index], &hindsight_[index]}) {
    for (const Hint& hint : *hints) {
      if (hint.number != memory.base) continue;
      const FlowValue hinted = address_from(memory, hint.value, state);
      if (types_.place_of(hinted).type != 0) return hinted;
    }
  }
  return followed;
}

TypedOperand FunctionModel::stack_variable(uint64_t pc, const FlowValue& address,
                                           const FlowState& state) const {
  for (const binary::VariablePlace* place : in_memory_) {
    if (!place->code.contains(pc)) continue;
    const FlowValue base = place->dwarf_register == binary::VariablePlace::kCallFrame
                               ? FlowValue::at(Base::kFrame)
                               : state.registers[abi_.from_dwarf[place->dwarf_register]];
    const uint64_t within = static_cast<uint64_t>(address.offset) - base.offset - place->offset;
    if (!base.is_exact(Base::kFrame) || within >= place->piece_size) continue;
    const FlowValue pointer{Base::kObject, place->type,
                            static_cast<int64_t>(place->piece_offset + within), address.stride};
    const TypedOffset found = types_.place_of(pointer);
    // An indexed address may start just outside its array, in a neighbour that is no array.
    const bool is_array = types_.type(place->type)->kind == Type::Kind::kArray;
    if (address.stride != 0 && !is_array &&
        (!has_members(types_.type(place->type)) || address.stride % place->piece_size == 0)) {
      return {};
    }
    return {found, place->name};
  }
  return {};
}

TypedOperand FunctionModel::word(Type::Kind kind, const std::string& name) const {
  return {{types_.made_up(kind, name, 8)}};
}

TypedOperand FunctionModel::stack_operand(const Instruction& instruction, const FlowValue& address,
                                          const FlowState& state) const {
  const bool is_written = instruction.memory.stores;
  TypedOperand found = stack_variable(instruction.address, address, state);
  // A variable's place begins after the store that puts it there.
  if (found.place.type == 0 && is_written) {
    found = stack_variable(instruction.end(), address, state);
  }
  if (found.place.type != 0 || address.stride != 0 || instruction.memory.width != 8) return found;

  const FlowValue* slot = state.slot_at(address.offset);
  const bool is_store = is_written && instruction.kind == Instruction::Kind::kMove;
  const bool from_register = instruction.source.is_register();
  if (is_store) slot = from_register ? &state.registers[instruction.source.value] : nullptr;
  if (slot == nullptr || slot->base != Base::kObject) return {};
  const Type& target = *types_.type(slot->type);
  return slot->is_multiple_of(target.size) ? word(Type::Kind::kPointer, target.name + "*")
                                           : TypedOperand();
}

TypedOperand FunctionModel::named_operand(size_t index, const FlowState& state) const {
  const FlowValue address = operand_address(index, state);
  if (address.base != Base::kFrame) return {types_.place_of(types_.as_object(address))};
  const TypedOperand found = stack_operand(instructions_[index], address, state);
  return found.place.type != 0 || address.stride != 0 ? found
                                                      : word(Type::Kind::kScalar, "[stack slot]");
}

TypedOperand FunctionModel::operand(size_t index, const FlowState& state) const {
  using Kind = Instruction::Kind;
  const Instruction& instruction = instructions_[index];
  const bool is_named = names_memory(instruction);
  TypedOperand slot;
  if ((instruction.kind == Kind::kCall || instruction.kind == Kind::kReturn) &&
      !abi_.has_link_register()) {
    slot = word(Type::Kind::kScalar, "[return address]");
  } else if (instruction.kind == Kind::kPush || instruction.kind == Kind::kPop) {
    slot = word(Type::Kind::kScalar, is_named ? "[stack slot]" : "[saved register]");
  }
  if (!is_named) return slot;
  TypedOperand named = named_operand(index, state);
  if (instruction.second_memory.is_accessed()) {
    named.second_operation = instruction.second_memory.operation();
    named.second_type = slot.place.type;
  }
  return named;
}

FlowValue FunctionModel::read(size_t index, const Operand& operand, const FlowState& state,
                              int64_t shift) const {
  const Instruction& instruction = instructions_[index];
  if (operand.is_immediate()) return FlowValue::constant(operand.value);
  if (operand.is_register()) return state.registers[operand.value];
  if (operand.kind != Operand::Kind::kMemory || instruction.element_bytes() != 8) return {};
  const FlowValue address = operand_address(index, state) + FlowValue::constant(shift);
  if (address.base != Base::kFrame) return types_.load(address);
  const FlowValue* spilled = address.stride == 0 ? state.slot_at(address.offset) : nullptr;
  if (spilled != nullptr && spilled->base == Base::kAllocation) return *spilled;
  const FlowValue declared =
      types_.stored_at(stack_variable(instruction.address, address, state).place);
  return declared.is_number() && spilled != nullptr ? *spilled : declared;
}

FlowValue FunctionModel::result(size_t index, const FlowState& state) const {
  const Instruction& instruction = instructions_[index];
  const auto left = [&] { return read(index, instruction.left, state); };
  const auto source = [&] { return read(index, instruction.source, state); };
  const auto term = [&] {
    return product_of(source() * instruction.factor, read(index, instruction.multiplier, state));
  };
  // An index that is added to a global's address would pass for any number.
  const auto anchored = [&](const FlowValue& value) {
    return value.is_exact(Base::kNumber) && instruction.memory.base == arch::kNoRegister &&
                   !instruction.is_page
               ? types_.as_object(value)
               : value;
  };
  switch (instruction.kind) {
    case Instruction::Kind::kMove:
      return source();
    case Instruction::Kind::kConditionalMove:
      return types_.common(left(), source());
    case Instruction::Kind::kLoadAddress:
      return anchored(address_in(instruction.memory, state));
    case Instruction::Kind::kAdd:
      return left() + term();
    case Instruction::Kind::kSubtract:
      return left() - term();
    case Instruction::Kind::kMultiply:
      return source() * instruction.factor;
    case Instruction::Kind::kAnd:
      return source().is_exact(Base::kNumber) ? masked(left(), source().offset) : FlowValue();
    default:
      return {};
  }
}

void FunctionModel::execute(size_t index, FlowState& state) const {
  const Instruction& instruction = instructions_[index];
  FlowValue& stack = state.registers[abi_.stack_pointer];
  if (instruction.kind == Instruction::Kind::kCall) {
    // Other registers are read after a call only if the compiler knows that they survive it.
    FlowValue& returned = state.registers[abi_.results[0]];
    returned = types_.returned_by(call_facts(index), returned);
    state.registers[abi_.results[1]] = {};
    return;
  }
  if (instruction.kind == Instruction::Kind::kPush) {
    const FlowValue value = read(index, instruction.target, state);
    stack = stack + FlowValue::constant(-8);
    return store_slot(state, stack, 8, value);
  }
  name_numbers(instruction, index, state);
  FlowValue value = result(index, state);
  if (!instruction.is_wide && !value.is_number()) value = {};
  const arch::MemoryOperand& memory = instruction.memory;
  const uint32_t bytes = instruction.element_bytes();
  FlowValue second;
  if (instruction.is_pair() && instruction.is_wide)
    second = read(index, memory.loads ? instruction.source : instruction.second, state, bytes);
  FlowValue moved_base;
  if (instruction.writes_back())
    moved_base = state.registers[memory.base] + read(index, instruction.write_back, state);
  const FlowValue popped_stack = stack + FlowValue::constant(8);
  if (names_memory(instruction) && memory.stores) {
    const FlowValue address = address_in(memory, state);
    store_slot(state, address, bytes, value);
    if (instruction.is_pair())
      store_slot(state, address + FlowValue::constant(bytes), bytes, second);
  }
  for (size_t number = 0; number < state.registers.size(); ++number) {
    if (instruction.writes(number)) state.registers[number] = {};
  }
  if (instruction.target.is_register() && instruction.writes(instruction.target.value)) {
    state.registers[instruction.target.value] = value;
  }
  if (memory.loads && instruction.second.is_register())
    state.registers[instruction.second.value] = second;
  if (instruction.writes_back()) state.registers[memory.base] = moved_base;
  if (instruction.kind == Instruction::Kind::kPop) stack = popped_stack;
  if (!stack.is_exact(Base::kFrame)) stack = detached_stack(index);
}

}  // namespace memprof::naming
