#include "naming/typing/pointer_flow.h"

#include <algorithm>
#include <set>

#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

/// Hints make the analysis not quite monotonic. A block that keeps changing is told nothing.
constexpr int kMaxVisits = 32;
/// How many instructions after an allocation may be searched for what receives it.
constexpr int kMaxReceiverSteps = 200;

bool is_indirect_jump(const arch::Instruction& instruction) {
  return instruction.kind == arch::Instruction::Kind::kJump && !instruction.target.is_immediate();
}

/// Whether an argument is the size of one such struct, or of an array of them. A small multiple
/// is as likely to be a derived struct.
bool asks_for(const arch::Abi& abi, const FlowState& state, uint64_t size) {
  return std::ranges::any_of(abi.arguments.first(3), [&](int number) {
    const FlowValue& value = state.registers[number];
    if (!value.is_number() || !value.is_multiple_of(size)) return false;
    const uint64_t count = value.offset / size;
    return value.stride != 0 || count == 1 || (count >= 8 && value.offset > 0);
  });
}

}  // namespace

PointerFlow::PointerFlow(const arch::Architecture& architecture, ModuleTypes& types,
                         binary::AddressRange code)
    : model_(architecture, types, code) {
  if (model_.instructions().empty()) return;
  find_blocks();
  solve();
}

void PointerFlow::find_blocks() {
  const size_t count = model_.instructions().size();
  std::vector<bool> is_first(count + 1);
  std::vector<bool> is_entered(count + 1);
  is_first[0] = is_entered[0] = true;
  for (size_t index = 0; index < count; ++index) {
    if (const auto target = model_.jump_target(index)) {
      is_first[*target] = is_entered[*target] = is_first[index + 1] = true;
    }
  }
  for (size_t index = 0; index < count; ++index) {
    // Padding that nothing enters leads nowhere.
    const bool is_padding =
        model_.instructions()[index].kind == arch::Instruction::Kind::kNothing && is_first[index] &&
        !is_entered[index];
    if (is_padding || !model_.falls_through(index)) {
      is_first[index + 1] = true;
    } else {
      is_entered[index + 1] = true;
    }
    if (is_first[index]) blocks_.push_back({index, index, is_entered[index] || is_padding});
    ++blocks_.back().end;
  }
}

size_t PointerFlow::block_of(size_t index) const {
  return std::ranges::upper_bound(blocks_, index, {}, &Block::first) - blocks_.begin() - 1;
}

bool PointerFlow::merge(std::optional<FlowState>& into, const FlowState& from) const {
  if (!into) {
    into = from;
    return true;
  }
  bool changed = false;
  const auto join_value = [&](FlowValue& value, const FlowValue& other) {
    const FlowValue joined = model_.types().common(value, other);
    changed |= joined != value;
    value = joined;
  };
  for (size_t number = 0; number < from.registers.size(); ++number) {
    // Every real path has the same frame. One that differs went through a call that never returns.
    if (number != model_.abi().stack_pointer)
      join_value(into->registers[number], from.registers[number]);
  }
  for (auto& [offset, value] : into->slots) {
    const FlowValue* other = from.slot_at(offset);
    join_value(value, other != nullptr ? *other : FlowValue());
  }
  std::erase_if(into->slots, [](const auto& slot) { return slot.second.is_number(); });
  return changed;
}

void PointerFlow::solve() {
  // What holds at every indirect jump holds in the blocks that no direct jump enters: the cases
  // of a switch. They wait until all else is done, since they are many.
  std::optional<FlowState> at_switches;
  bool switches_changed = false;
  std::set<size_t> pending;
  const auto enter = [&](size_t number, FlowState state) {
    Block& block = blocks_[number];
    model_.apply_hints(block.first, state);
    if (block.visits > kMaxVisits || !merge(block.state, state)) return;
    if (++block.visits > kMaxVisits) {
      FlowState nothing;
      const size_t stack_pointer = model_.abi().stack_pointer;
      nothing.registers[stack_pointer] = block.state->registers[stack_pointer];
      block.state = nothing;
    }
    pending.insert(number);
  };
  enter(0, model_.entry_state());
  while (!pending.empty()) {
    const size_t number = pending.extract(pending.begin()).value();
    const size_t last = blocks_[number].end - 1;
    FlowState state = state_before(last);
    model_.execute(last, state);
    if (model_.falls_through(last)) enter(number + 1, state);
    if (const auto target = model_.jump_target(last)) enter(block_of(*target), state);
    // With the frame gone, it is a tail call, unless the function never had one.
    const bool is_tail_call =
        last > 0 && model_.instructions()[last - 1].writes(model_.abi().stack_pointer);
    if (is_indirect_jump(model_.instructions()[last]) && !is_tail_call) {
      switches_changed |= merge(at_switches, state);
    }
    if (!pending.empty() || !std::exchange(switches_changed, false)) continue;
    for (size_t other = 0; other < blocks_.size(); ++other) {
      if (!blocks_[other].has_known_entry) enter(other, *at_switches);
    }
  }
}

FlowState PointerFlow::state_before(size_t index) const {
  const Block& block = blocks_[block_of(index)];
  FlowState state = block.state.value_or(FlowState());
  for (size_t at = block.first;; ++at) {
    model_.apply_hints(at, state);
    if (at == index) return state;
    model_.execute(at, state);
  }
}

void PointerFlow::for_each_state(const std::function<void(size_t, const FlowState&)>& visit) const {
  for (const Block& block : blocks_) {
    FlowState state = block.state.value_or(FlowState());
    for (size_t index = block.first; index < block.end; ++index) {
      model_.apply_hints(index, state);
      visit(index, state);
      model_.execute(index, state);
    }
  }
}

TypedOperand PointerFlow::operand_at(uint64_t address) const {
  const auto index = model_.index_at(address);
  if (!index || model_.instructions()[*index].address != address) return {};
  return model_.operand(*index, state_before(*index));
}

std::vector<TypeId> PointerFlow::receivers(size_t call, FlowState state) const {
  const FlowValue block = FlowValue::at(FlowValue::Base::kAllocation);
  ModuleTypes& types = model_.types();
  std::vector<TypeId> found = {types.stored_at({model_.call_facts(call).result}).type};
  model_.execute(call, state);
  state.registers[model_.abi().results[0]] = block;
  std::vector<std::pair<size_t, FlowState>> paths;
  if (model_.falls_through(call)) paths.emplace_back(call + 1, std::move(state));
  // Breadth first, so that the steps go to what is nearest.
  HashSet<size_t> seen = {call};
  for (size_t next = 0; next < paths.size() && next < kMaxReceiverSteps; ++next) {
    auto [index, now] = std::move(paths[next]);
    if (!seen.insert(index).second) continue;
    const arch::Instruction& instruction = model_.instructions()[index];
    for (const FunctionModel::Hint& hint : model_.hints(index)) {
      if (now.registers[hint.number] - FlowValue::constant(hint.value.offset) == block) {
        found.push_back(hint.value.type);
      }
    }
    model_.apply_hints(index, now);
    const auto stores_block = [&](const arch::Operand& operand) {
      return instruction.kind == arch::Instruction::Kind::kMove && instruction.memory.stores &&
             instruction.is_wide && operand.is_register() && now.registers[operand.value] == block;
    };
    if (stores_block(instruction.source))
      found.push_back(types.stored_at(model_.operand(index, now).place).type);
    if (stores_block(instruction.second))
      found.push_back(types.load(model_.operand_address(index, now) + FlowValue::constant(8)).type);
    if (instruction.kind == arch::Instruction::Kind::kReturn &&
        now.registers[model_.abi().results[0]] == block) {
      found.push_back(types.stored_at({model_.facts().result}).type);
    }
    if (now.registers[model_.abi().arguments[0]] == block)
      found.push_back(model_.call_facts(index).constructed);
    model_.execute(index, now);
    if (const auto target = model_.jump_target(index)) paths.emplace_back(*target, now);
    if (model_.falls_through(index)) paths.emplace_back(index + 1, std::move(now));
  }
  std::erase(found, 0);
  return found;
}

TypeId PointerFlow::allocated_at(uint64_t address, bool is_direct) const {
  const auto call = model_.index_at(address);
  if (!call || model_.instructions()[*call].kind != arch::Instruction::Kind::kCall) return 0;
  const FlowState state = state_before(*call);
  const std::vector<TypeId> candidates = receivers(*call, state);
  if (candidates.empty()) return 0;
  // The others are its first members, or views of its bytes.
  const ModuleTypes& types = model_.types();
  const TypeId id = std::ranges::max(candidates, {}, [&](TypeId candidate) {
    return std::pair(types.type(candidate)->size, has_members(types.type(candidate)));
  });
  const Type& type = *types.type(id);
  if (has_members(&type) && is_open_ended(types.info().types(), type)) return is_direct ? id : 0;
  if (asks_for(model_.abi(), state, type.size)) return id;
  // A lone pointer to a scalar may be to the first member of something else.
  return !has_members(&type) &&
                 !state.registers[model_.abi().arguments[0]].is_exact(FlowValue::Base::kNumber)
             ? id
             : 0;
}

}  // namespace memprof::naming
