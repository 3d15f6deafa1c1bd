#include "naming/typing/pointer_flow.h"

#include <algorithm>
#include <set>

#include "model/registers.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

constexpr int kRax = 0;
constexpr int kRdx = 2;
constexpr int kRsi = 6;
constexpr int kRdi = 7;

/// Hints make the analysis not quite monotonic. A block that keeps changing is told nothing.
constexpr int kMaxVisits = 32;
/// How many instructions after an allocation may be searched for what receives it.
constexpr int kMaxReceiverSteps = 200;

bool is_indirect_jump(const decode::Effect& effect) {
  return effect.kind == decode::Effect::Kind::kJump &&
         effect.target.kind != decode::EffectOperand::Kind::kImmediate;
}

/// Whether an argument is the size of one such struct, or of an array of them. A small multiple
/// is as likely to be a derived struct.
bool asks_for(const FlowState& state, uint64_t size) {
  return std::ranges::any_of(std::array{kRdi, kRsi, kRdx}, [&](int number) {
    const FlowValue& value = state.registers[number];
    if (!value.is_number() || !value.is_multiple_of(size)) return false;
    const uint64_t count = value.offset / size;
    return value.stride != 0 || count == 1 || (count >= 8 && value.offset > 0);
  });
}

}  // namespace

PointerFlow::PointerFlow(ModuleTypes& types, binary::AddressRange code) : model_(types, code) {
  if (model_.effects().empty()) return;
  find_blocks();
  solve();
}

void PointerFlow::find_blocks() {
  const size_t count = model_.effects().size();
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
    const bool is_padding = model_.effects()[index].kind == decode::Effect::Kind::kNothing &&
                            is_first[index] && !is_entered[index];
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
    if (number != Registers::kStackPointer)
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
      nothing.registers[Registers::kStackPointer] =
          block.state->registers[Registers::kStackPointer];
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
        last > 0 && model_.effects()[last - 1].kind == decode::Effect::Kind::kPop;
    if (is_indirect_jump(model_.effects()[last]) && !is_tail_call) {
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

TypedOperand PointerFlow::operand_at(uint64_t address) const {
  const auto index = model_.index_at(address);
  if (!index || model_.effects()[*index].address != address) return {};
  return model_.operand(*index, state_before(*index));
}

std::vector<TypeId> PointerFlow::receivers(size_t call, FlowState state) const {
  const FlowValue block = FlowValue::at(FlowValue::Base::kAllocation);
  ModuleTypes& types = model_.types();
  std::vector<TypeId> found = {types.stored_at({model_.call_facts(call).result}).type};
  model_.execute(call, state);
  state.registers[kRax] = block;
  std::vector<std::pair<size_t, FlowState>> paths;
  if (model_.falls_through(call)) paths.emplace_back(call + 1, std::move(state));
  // Breadth first, so that the steps go to what is nearest.
  HashSet<size_t> seen = {call};
  for (size_t next = 0; next < paths.size() && next < kMaxReceiverSteps; ++next) {
    auto [index, now] = std::move(paths[next]);
    if (!seen.insert(index).second) continue;
    const decode::Effect& effect = model_.effects()[index];
    for (const FunctionModel::Hint& hint : model_.hints(index)) {
      if (now.registers[hint.number] - FlowValue::constant(hint.value.offset) == block) {
        found.push_back(hint.value.type);
      }
    }
    model_.apply_hints(index, now);
    if (effect.kind == decode::Effect::Kind::kMove && effect.has_memory && effect.is_wide &&
        effect.source.kind == decode::EffectOperand::Kind::kRegister &&
        now.registers[effect.source.value] == block) {
      found.push_back(types.stored_at(model_.operand(index, now).place).type);
    }
    if (effect.kind == decode::Effect::Kind::kReturn && now.registers[kRax] == block) {
      found.push_back(types.stored_at({model_.facts().result}).type);
    }
    if (now.registers[kRdi] == block) found.push_back(model_.call_facts(index).constructed);
    model_.execute(index, now);
    if (const auto target = model_.jump_target(index)) paths.emplace_back(*target, now);
    if (model_.falls_through(index)) paths.emplace_back(index + 1, std::move(now));
  }
  std::erase(found, 0);
  return found;
}

TypeId PointerFlow::allocated_at(uint64_t address, bool is_direct) const {
  const auto call = model_.index_at(address);
  if (!call || model_.effects()[*call].kind != decode::Effect::Kind::kCall) return 0;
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
  if (asks_for(state, type.size)) return id;
  // A lone pointer to a scalar may be to the first member of something else.
  return !has_members(&type) && !state.registers[kRdi].is_exact(FlowValue::Base::kNumber) ? id : 0;
}

}  // namespace memprof::naming
