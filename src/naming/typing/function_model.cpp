#include "naming/typing/function_model.h"

#include <algorithm>

#include "model/registers.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

using Base = FlowValue::Base;
using decode::Effect;
using decode::EffectOperand;

constexpr int kSp = Registers::kStackPointer;
constexpr size_t kMaxHintsPerInstruction = 32;
constexpr size_t kMaxSlots = 64;

int register_of(const binary::VariablePlace& place) {
  constexpr std::array kFromDwarf = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
  return kFromDwarf[place.dwarf_register];
}

/// Once the stack pointer has moved by an unknown amount, offsets from it mean something only among
/// themselves. It is put far from the frame's base, at a place that is this instruction's own.
FlowValue detached_stack(size_t index) {
  return FlowValue::at(Base::kFrame, -(static_cast<int64_t>(index + 1) << 32));
}

FlowValue address_from(const decode::MemoryOperand& memory, const FlowValue& base,
                       const FlowState& state) {
  FlowValue address = FlowValue::constant(memory.displacement) + base;
  if (memory.is_thread_local) address = address + FlowValue::at(Base::kThread);
  if (memory.has_unknown_index) return address + FlowValue() * memory.scale;
  if (memory.index == decode::kNoRegister) return address;
  return address + state.registers[memory.index] * memory.scale;
}

FlowValue address_in(const decode::MemoryOperand& memory, const FlowState& state) {
  const bool has_base = memory.base != decode::kNoRegister;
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
std::optional<FunctionModel::Hint> hint_before(const Effect& effect,
                                               const FunctionModel::Hint& hint) {
  if ((effect.clobbered >> hint.number & 1) == 0) return hint;
  if (!effect.is_wide) return std::nullopt;
  if (effect.kind == Effect::Kind::kMove && effect.source.kind == EffectOperand::Kind::kRegister) {
    return {{static_cast<int>(effect.source.value), hint.value}};
  }
  const decode::MemoryOperand& memory = effect.memory;
  if (effect.kind != Effect::Kind::kLoadAddress || memory.base == decode::kNoRegister ||
      memory.index != decode::kNoRegister) {
    return std::nullopt;
  }
  return {{memory.base, hint.value - FlowValue::constant(memory.displacement)}};
}

/// Gives an origin to each varying number that the instruction copies or computes with.
void name_numbers(const Effect& effect, size_t index, FlowState& state) {
  const bool reads_register = effect.source.kind == EffectOperand::Kind::kRegister;
  const std::array inputs = {
      reads_register ? static_cast<int>(effect.source.value) : decode::kNoRegister,
      effect.memory.base, effect.memory.index};
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input] == decode::kNoRegister) continue;
    FlowValue& value = state.registers[inputs[input]];
    if (value.is_number() && value.stride != 0 && value.origin == 0) {
      value.origin = static_cast<uint32_t>(index * inputs.size() + input + 1);
    }
  }
}

}  // namespace

const FlowValue* FlowState::slot_at(int64_t offset) const {
  const auto found = std::ranges::find(slots, offset, &std::pair<int64_t, FlowValue>::first);
  return found != slots.end() ? &found->second : nullptr;
}

FunctionModel::FunctionModel(ModuleTypes& types, binary::AddressRange code)
    : types_(types),
      facts_(types.info().function_facts(code.start)),
      effects_(decode::decode_effects(types.elf().bytes_at(code.start, code.size()), code.start)),
      hints_(effects_.size()),
      hindsight_(effects_.size()) {
  for (const binary::VariablePlace& place : facts_.places) {
    if (place.code.start >= code.end || place.code.end <= code.start) continue;
    if (place.is_in_memory) {
      in_memory_.push_back(&place);
    } else if (place.dwarf_register != binary::VariablePlace::kCallFrame) {
      add_hints(place);
    }
  }
  std::ranges::reverse(in_memory_);
  if (facts_.entry != 0 && facts_.calls.empty()) look_up_callees();
  for (size_t index = effects_.size(); index-- > 1;) add_hindsight(index - 1);
}

// Compilers describe calls only when they optimise.
void FunctionModel::look_up_callees() {
  for (const Effect& effect : effects_) {
    if (effect.kind == Effect::Kind::kCall &&
        effect.target.kind == EffectOperand::Kind::kImmediate) {
      facts_.calls[effect.address + effect.length] = types_.info().call_facts(effect.target.value);
    }
  }
}

void FunctionModel::add_hints(const binary::VariablePlace& place) {
  if (place.piece_size != 8 || place.piece_offset >= TypedOffset::kAnywhere) return;
  const FlowValue pointer =
      types_.stored_at({place.type, static_cast<uint32_t>(place.piece_offset)});
  if (pointer.is_number() || register_of(place) == kSp) return;
  const Hint hint{register_of(place), pointer - FlowValue::constant(place.offset)};
  for (size_t index = first_at_or_after(place.code.start);
       index < effects_.size() && effects_[index].address < place.code.end; ++index) {
    add_once(hints_[index], hint);
  }
}

// It stops at a branch, which may be the test of an object's type that comes before a cast.
void FunctionModel::add_hindsight(size_t index) {
  const Effect& effect = effects_[index];
  if (!falls_through(index) || effect.kind == Effect::Kind::kBranch ||
      effect.kind == Effect::Kind::kCall)
    return;
  for (const auto* later : {&hints_[index + 1], &hindsight_[index + 1]}) {
    for (const Hint& hint : *later) {
      const auto earlier = hint_before(effect, hint);
      if (earlier && std::ranges::find(hints_[index], *earlier) == hints_[index].end()) {
        add_once(hindsight_[index], *earlier);
      }
    }
  }
}

size_t FunctionModel::first_at_or_after(uint64_t address) const {
  return std::ranges::lower_bound(effects_, address, {}, &Effect::address) - effects_.begin();
}

std::optional<size_t> FunctionModel::index_at(uint64_t address) const {
  const size_t after = first_at_or_after(address + 1);
  if (after == 0 || address - effects_[after - 1].address >= effects_[after - 1].length) {
    return std::nullopt;
  }
  return after - 1;
}

std::optional<size_t> FunctionModel::jump_target(size_t index) const {
  const Effect& effect = effects_[index];
  const bool jumps = effect.kind == Effect::Kind::kJump || effect.kind == Effect::Kind::kBranch;
  if (!jumps || effect.target.kind != EffectOperand::Kind::kImmediate) return std::nullopt;
  return index_at(effect.target.value);
}

bool FunctionModel::falls_through(size_t index) const {
  const Effect::Kind kind = effects_[index].kind;
  return index + 1 < effects_.size() && kind != Effect::Kind::kJump &&
         kind != Effect::Kind::kReturn && kind != Effect::Kind::kTrap &&
         !call_facts(index).never_returns;
}

binary::CallFacts FunctionModel::call_facts(size_t index) const {
  const Effect& effect = effects_[index];
  if (effect.kind != Effect::Kind::kCall) return {};
  const auto found = facts_.calls.find(effect.address + effect.length);
  return found != facts_.calls.end() ? found->second : binary::CallFacts();
}

FlowState FunctionModel::entry_state() const {
  FlowState state;
  // The cold part of a function is entered with its frame already made.
  const bool is_entry = !effects_.empty() && effects_.front().address == facts_.entry;
  state.registers[kSp] =
      is_entry ? FlowValue::at(Base::kFrame, -8) : detached_stack(effects_.size());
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
  const decode::MemoryOperand& memory = effects_[index].memory;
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
                               : state.registers[register_of(*place)];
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

TypedOperand FunctionModel::stack_operand(const Effect& effect, const FlowValue& address,
                                          const FlowState& state) const {
  const bool is_written = effect.memory.is_written;
  TypedOperand found = stack_variable(effect.address, address, state);
  // A variable's place begins after the store that puts it there.
  if (found.place.type == 0 && is_written) {
    found = stack_variable(effect.address + effect.length, address, state);
  }
  if (found.place.type != 0 || address.stride != 0 || effect.memory.width != 8) return found;

  const FlowValue* slot = state.slot_at(address.offset);
  const bool is_store = is_written && effect.kind == Effect::Kind::kMove;
  const bool from_register = effect.source.kind == EffectOperand::Kind::kRegister;
  if (is_store) slot = from_register ? &state.registers[effect.source.value] : nullptr;
  if (slot == nullptr || slot->base != Base::kObject) return {};
  const Type& target = *types_.type(slot->type);
  return slot->is_multiple_of(target.size) ? word(Type::Kind::kPointer, target.name + "*")
                                           : TypedOperand();
}

TypedOperand FunctionModel::operand(size_t index, const FlowState& state) const {
  const Effect& effect = effects_[index];
  if (effect.has_memory) {
    const FlowValue address = operand_address(index, state);
    if (address.base != Base::kFrame) return {types_.place_of(types_.as_object(address))};
    const TypedOperand found = stack_operand(effect, address, state);
    return found.place.type != 0 || address.stride != 0 ? found
                                                        : word(Type::Kind::kScalar, "[stack slot]");
  }
  if (effect.kind == Effect::Kind::kCall || effect.kind == Effect::Kind::kReturn) {
    return word(Type::Kind::kScalar, "[return address]");
  }
  const bool saves = effect.kind == Effect::Kind::kPush || effect.kind == Effect::Kind::kPop;
  return saves ? word(Type::Kind::kScalar, "[saved register]") : TypedOperand();
}

FlowValue FunctionModel::read(size_t index, const EffectOperand& operand,
                              const FlowState& state) const {
  const Effect& effect = effects_[index];
  if (operand.kind == EffectOperand::Kind::kImmediate) return FlowValue::constant(operand.value);
  if (operand.kind == EffectOperand::Kind::kRegister) return state.registers[operand.value];
  if (operand.kind != EffectOperand::Kind::kMemory || effect.memory.width != 8) return {};
  const FlowValue address = operand_address(index, state);
  if (address.base != Base::kFrame) return types_.load(address);
  const FlowValue* spilled = address.stride == 0 ? state.slot_at(address.offset) : nullptr;
  if (spilled != nullptr && spilled->base == Base::kAllocation) return *spilled;
  const FlowValue declared = types_.stored_at(stack_variable(effect.address, address, state).place);
  return declared.is_number() && spilled != nullptr ? *spilled : declared;
}

FlowValue FunctionModel::result(size_t index, const FlowState& state) const {
  const Effect& effect = effects_[index];
  const auto target = [&] { return read(index, effect.target, state); };
  const auto source = [&] { return read(index, effect.source, state); };
  // An index that is added to a global's address would pass for any number.
  const auto anchored = [&](const FlowValue& value) {
    return value.is_exact(Base::kNumber) && effect.memory.base == decode::kNoRegister
               ? types_.as_object(value)
               : value;
  };
  switch (effect.kind) {
    case Effect::Kind::kMove:
      return source();
    case Effect::Kind::kConditionalMove:
      return types_.common(target(), source());
    case Effect::Kind::kLoadAddress:
      return anchored(address_in(effect.memory, state));
    case Effect::Kind::kAdd:
      return target() + source();
    case Effect::Kind::kSubtract:
      return target() - source();
    case Effect::Kind::kMultiply:
      return source() * effect.factor;
    case Effect::Kind::kAnd:
      return source().is_exact(Base::kNumber) ? masked(target(), source().offset) : FlowValue();
    default:
      return {};
  }
}

void FunctionModel::execute(size_t index, FlowState& state) const {
  const Effect& effect = effects_[index];
  FlowValue& stack = state.registers[kSp];
  if (effect.kind == Effect::Kind::kCall) {
    // Other registers are read after a call only if the compiler knows that they survive it.
    state.registers[0] = types_.stored_at({call_facts(index).result});
    state.registers[2] = {};
    return;
  }
  if (effect.kind == Effect::Kind::kPush) {
    const FlowValue value = read(index, effect.target, state);
    stack = stack + FlowValue::constant(-8);
    return store_slot(state, stack, 8, value);
  }
  name_numbers(effect, index, state);
  FlowValue value = result(index, state);
  if (!effect.is_wide && !value.is_number()) value = {};
  const FlowValue popped_stack = stack + FlowValue::constant(8);
  if (effect.has_memory && effect.memory.is_written) {
    store_slot(state, address_in(effect.memory, state), effect.memory.width, value);
  }
  for (size_t number = 0; number < state.registers.size(); ++number) {
    if ((effect.clobbered >> number & 1) != 0) state.registers[number] = {};
  }
  if (effect.target.kind == EffectOperand::Kind::kRegister &&
      (effect.clobbered >> effect.target.value & 1) != 0) {
    state.registers[effect.target.value] = value;
  }
  if (effect.kind == Effect::Kind::kPop) stack = popped_stack;
  if (!stack.is_exact(Base::kFrame)) stack = detached_stack(index);
}

}  // namespace memprof::naming
