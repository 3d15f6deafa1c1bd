// The routes of a function, and their fixed point. route_steps.cpp has what each instruction does.

#include "naming/holders/route_flow.h"

#include <algorithm>
#include <set>

#include "naming/containers.h"
#include "naming/holders/holder.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {

using binary::VariablePlace;

RouteFlow::RouteFlow(const arch::Architecture& architecture, ModuleTypes& types,
                     binary::AddressRange code)
    : types_(types), flow_(architecture, types, code), steps_(model().instructions().size()) {
  const arch::Abi& abi = model().abi();
  flow_.for_each_state([&](size_t index, const FlowState& state) {
    const arch::Instruction& instruction = model().instructions()[index];
    Step& step = steps_[index];
    if (instruction.memory.width != 0) step.address = model().operand_address(index, state);
    for (size_t number = 0; number < state.registers.size(); ++number) {
      if (!state.registers[number].is_number()) step.pointers |= 1U << number;
    }
    for (const bool is_second : {false, true}) {
      const FlowValue& value = state.registers[is_second ? abi.frame_pointer : abi.stack_pointer];
      if (value.is_exact(FlowValue::Base::kFrame)) step.frame[is_second ? 1 : 0] = value.offset;
    }
    const bool is_call = instruction.kind == arch::Instruction::Kind::kCall;
    if (is_call) {
      for (const uint8_t number : abi.arguments) step.arguments.push_back(state.registers[number]);
    } else if (instruction.kind <= arch::Instruction::Kind::kMove) {
      step.word_move =
          architecture.word_move(types.elf().bytes_at(instruction.address, instruction.length));
    }
    if ((is_call || instruction.jumps_directly()) && instruction.target.is_immediate() &&
        !code.contains(instruction.target.value)) {
      const auto symbol = types.elf().symbol_at(Symbol::Kind::kFunction, instruction.target.value);
      if (symbol) step.callee = symbol->name.substr(0, symbol->name.rfind("@plt"));
    }
  });
  if (steps_.empty()) return;
  note_variables();
  solve();
}

void RouteFlow::note_variables() {
  constexpr size_t kMostInRegisters = 16;
  const arch::Abi& abi = model().abi();
  for (const VariablePlace& place : model().facts().places) {
    if (place.name.empty() || place.name.starts_with("__") ||
        place.dwarf_register >= std::ssize(abi.from_dwarf) ||
        is_library_name(model().facts().scopes[place.scope].function) ||
        !has_pointer(types_.info().types(), place.type)) {
      continue;
    }
    if (place.is_in_memory) in_memory_.push_back(&place);
    if (place.dwarf_register == VariablePlace::kCallFrame ||
        abi.from_dwarf[place.dwarf_register] == abi.stack_pointer)
      continue;
    const auto offset = static_cast<uint32_t>(place.piece_offset);
    if (!place.is_in_memory && Hop::into(types_, {place.type, offset}).is_number) continue;
    for (size_t index = model().first_at_or_after(place.code.start);
         index < steps_.size() && model().instructions()[index].address < place.code.end; ++index) {
      Step& step = steps_[index];
      const bool is_in_frame =
          step.frame[1] && abi.from_dwarf[place.dwarf_register] == abi.frame_pointer;
      if (!is_in_frame && step.variables.size() < kMostInRegisters)
        step.variables.push_back(&place);
    }
  }
}

bool RouteFlow::is_alias(const VariablePlace& variable) const {
  const Type& type = *types_.type(variable.type);
  return variable.is_parameter || type.kind == Type::Kind::kPointer || is_view(type);
}

// DWARF gives a variable its slot for all of its scope, but up to its declaration others use that.
bool RouteFlow::is_declared(const VariablePlace& variable, size_t index) const {
  if (is_alias(variable)) return true;
  const auto [lines, is_new] = lines_.try_emplace(index);
  if (is_new) {
    for (const Frame& frame : types_.info().frames_at(model().instructions()[index].address))
      lines->second.insert(lines->second.begin(), frame.line);
  }
  const uint32_t depth = model().facts().scopes[variable.scope].depth;
  return depth >= lines->second.size() || lines->second[depth] == 0 ||
         lines->second[depth] >= variable.line;
}

RouteFlow::Piece RouteFlow::in_frame(size_t index, int64_t offset) const {
  const arch::Abi& abi = model().abi();
  index = std::min(index, steps_.size() - 1);
  for (const VariablePlace* place : in_memory_) {
    if (!place->code.contains(model().instructions()[index].address)) continue;
    std::optional<int64_t> base = 0;
    if (place->dwarf_register != VariablePlace::kCallFrame) {
      const uint8_t number = abi.from_dwarf[place->dwarf_register];
      if (number != abi.stack_pointer && number != abi.frame_pointer) continue;
      base = steps_[index].frame[number == abi.stack_pointer ? 0 : 1];
    }
    const uint64_t within = static_cast<uint64_t>(offset) - base.value_or(0) - place->offset;
    if (base && within < std::max<uint64_t>(place->piece_size, 1) && is_declared(*place, index))
      return {place, place->piece_offset + within};
  }
  return {};
}

uint32_t RouteFlow::intern(Route route) {
  const bool is_variable = route.kind == Route::Kind::kVariable;
  const auto [entry, is_new] = route_ids_.try_emplace(
      {route.kind, route.number, is_variable ? route.variable->scope : route.call,
       is_variable ? route.variable->name : "", route.from, route.place.type, route.place.offset},
      static_cast<uint32_t>(routes_.size()));
  if (!is_new) return entry->second;
  if (route.place.type != 0) {
    const Hop hop = Hop::into(types_, route.place);
    if (hop.is_number) return entry->second = Trail::kUnknown;
    route.is_pointer = hop.is_pointer;
    route.pointee = hop.pointee;
  }
  routes_.push_back(route);
  return entry->second;
}

uint32_t RouteFlow::result_of(size_t call, size_t word) {
  const TypeId pointee = word == 0 ? types_.stored_at({model().call_facts(call).result}).type : 0;
  return intern({.kind = Route::Kind::kResult, .number = word, .call = call, .pointee = pointee});
}

Trail RouteFlow::variable_trail(Piece piece) {
  const auto [variable, offset] = piece;
  return {intern({.kind = Route::Kind::kVariable,
                  .number = offset,
                  .variable = variable,
                  .place = {variable->type, static_cast<uint32_t>(offset)}})};
}

Trail RouteFlow::loaded(Trail from, TypedOffset place) {
  if (from.route <= Trail::kFrame) from = {};
  if (from.route == Trail::kUnknown && place.type == 0) return {};
  if (from.is_indexed && from.route != Trail::kImage) from.offset = 0;
  return {intern({.kind = Route::Kind::kLoad, .from = from, .place = place})};
}

bool RouteFlow::descends(uint32_t route, uint32_t ancestor) const {
  while (route != ancestor && routes_[route].kind == Route::Kind::kLoad)
    route = routes_[route].from.route;
  return route == ancestor;
}

Trail RouteFlow::join(const Trail& a, const Trail& b) {
  if (a == b || b.route == Trail::kNull) return a;
  if (a.route == Trail::kNull) return b;
  if (a.route == Trail::kUnknown || b.route == Trail::kUnknown) return {};
  Trail joined = {a.route, a.offset, a.is_indexed || b.is_indexed || a.offset != b.offset,
                  a.is_beyond || b.is_beyond};
  if (a.route == b.route) {
    // Two places of the frame, or of the image, may be two variables.
    const bool is_step = a.is_indexed || b.is_indexed || a.route > Trail::kImage;
    return is_step ? joined : Trail();
  }
  for (const auto& [inner, outer] : {std::pair(a, b), std::pair(b, a)}) {
    if (outer.route > Trail::kImage && descends(inner.route, outer.route))
      return {outer.route, outer.offset, outer.is_indexed, true};
  }
  const Route first = routes_[a.route];
  const Route second = routes_[b.route];
  const bool is_one_place =
      first.place.type == second.place.type && first.place.offset == second.place.offset;
  if (first.kind != Route::Kind::kLoad || second.kind != Route::Kind::kLoad || !is_one_place)
    return {};
  joined.route = loaded(join(first.from, second.from), first.place).route;
  return joined.route != Trail::kUnknown ? joined : Trail();
}

bool RouteFlow::merge(Trails& into, const Trails& from) {
  bool changed = false;
  const auto merge_one = [&](Trail& trail, const Trail& other) {
    const Trail joined = join(trail, other);
    changed |= std::exchange(trail, joined) != joined;
  };
  const auto merge_map = [&](auto& ours, const auto& theirs) {
    for (auto& [key, trail] : ours) {
      const auto other = theirs.find(key);
      merge_one(trail, other != theirs.end() ? other->second : Trail());
    }
    std::erase_if(ours, [](const auto& entry) { return entry.second.route == Trail::kUnknown; });
  };
  for (size_t number = 0; number < from.registers.size(); ++number)
    merge_one(into.registers[number], from.registers[number]);
  merge_map(into.lanes, from.lanes);
  merge_map(into.slots, from.slots);
  return changed;
}

Trails RouteFlow::entry_trails() {
  const arch::Abi& abi = model().abi();
  Trails trails;
  if (model().instructions().front().address != model().facts().entry) return trails;
  for (size_t number = 0; number < abi.arguments.size(); ++number) {
    Route route = {.kind = Route::Kind::kArgument, .number = number};
    for (const VariablePlace* place : in_registers(0)) {
      if (place->scope != 0 || abi.from_dwarf[place->dwarf_register] != abi.arguments[number])
        continue;
      const Hop hop = Hop::into(types_, {place->type, static_cast<uint32_t>(place->piece_offset)});
      route.variable = place;
      route.is_pointer = place->is_in_memory || hop.is_pointer;
      route.pointee = place->is_in_memory ? place->type : hop.pointee;
    }
    // A large result is made in place, through a hidden argument.
    const Type* result = types_.type(model().facts().result);
    if (number == abi.result_argument && route.variable == nullptr && has_members(result) &&
        result->size > 2 * sizeof(void*))
      route.pointee = model().facts().result;
    trails.registers[abi.arguments[number]] = {intern(route)};
  }
  return trails;
}

void RouteFlow::solve() {
  constexpr int kMostVisits = 12;
  std::vector<bool> is_target(steps_.size() + 1);
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (const auto target = model().jump_target(index)) is_target[*target] = true;
  }
  // The cases of a switch are what no other instruction leads to.
  std::vector<size_t> cases;
  for (size_t index = 0; index + 1 < steps_.size(); ++index) {
    if (model().falls_through(index)) continue;
    size_t next = index + 1;
    while (next < steps_.size() && !is_target[next] &&
           model().instructions()[next].kind == arch::Instruction::Kind::kNothing)
      ++next;
    if (next < steps_.size() && !is_target[next]) cases.push_back(next);
  }
  std::set<size_t> pending;
  HashMap<size_t, int> visits;
  const auto enter = [&](size_t index, const Trails& trails) {
    const auto [entry, is_new] = entries_.try_emplace(index, trails);
    if (!is_new && (visits[index] > kMostVisits || !merge(entry->second, trails))) return;
    if (++visits[index] > kMostVisits) entry->second = {};
    pending.insert(index);
  };
  enter(0, entry_trails());
  while (!pending.empty()) {
    size_t index = pending.extract(pending.begin()).value();
    for (Trails trails = entries_[index];; ++index) {
      apply_hints(index, trails);
      execute(index, trails);
      const arch::Instruction& instruction = model().instructions()[index];
      if (const auto target = model().jump_target(index)) enter(*target, trails);
      if (instruction.kind == arch::Instruction::Kind::kJump && instruction.target.is_register()) {
        for (const size_t one : cases) enter(one, trails);
      }
      if (!model().falls_through(index)) break;
      if (!is_target[index + 1]) continue;
      enter(index + 1, trails);
      break;
    }
  }
}

Trails RouteFlow::before(size_t index) {
  size_t start = index;
  while (!entries_.contains(start) && model().falls_through(start - 1)) --start;
  Trails trails = entries_.contains(start) ? entries_[start] : Trails();
  for (;; ++start) {
    apply_hints(start, trails);
    if (start == index) return trails;
    execute(start, trails);
  }
}

}  // namespace memprof::naming
