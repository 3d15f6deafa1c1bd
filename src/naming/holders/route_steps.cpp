// What each instruction does to the trails of a RouteFlow.

#include <algorithm>

#include "naming/containers.h"
#include "naming/holders/route_flow.h"

namespace memprof::naming {
namespace {

constexpr int64_t kPointerBytes = 8;

Trail moved_by(Trail trail, int64_t distance) {
  if (trail.route <= Trail::kNull) return {};
  trail.offset = static_cast<int64_t>(static_cast<uint64_t>(trail.offset) + distance);
  return trail;
}

Trail indexed(Trail trail) {
  if (trail.route <= Trail::kNull) return {};
  trail.is_indexed = true;
  return trail;
}

int register_of(const arch::Operand& operand) {
  return operand.is_register() ? static_cast<int>(operand.value) : arch::kNoRegister;
}

void forget_slots(Trails& trails, int64_t offset, int64_t bytes) {
  trails.slots.erase(trails.slots.upper_bound(offset - kPointerBytes),
                     trails.slots.lower_bound(offset + bytes));
}

}  // namespace

bool RouteFlow::extends(TypeId derived, TypeId base) {
  return derived != 0 && base != 0 && types_.type(derived)->size > types_.type(base)->size &&
         types_.holds(FlowValue::pointer_to(derived), base);
}

// A container's links are to the base of its nodes, and only a cast tells what those hold.
void RouteFlow::note_cast(uint32_t route, TypeId type) {
  if (routes_[route].pointee == 0) routes_[route].pointee = type;
  if (!extends(type, routes_[route].pointee)) return;
  for (; route > Trail::kImage; route = routes_[route].from.route) {
    if (routes_[route].node == 0 || extends(type, routes_[route].node)) routes_[route].node = type;
  }
}

TypeId RouteFlow::pointee_of(uint32_t route) {
  const TypeId declared = routes_[route].pointee;
  for (; route > Trail::kImage; route = routes_[route].from.route) {
    if (extends(routes_[route].node, declared)) return routes_[route].node;
    // A program's own base class says nothing of what other pointers to it lead to.
    if (declared == 0 || !is_library_name(types_.type(declared)->name)) break;
  }
  return declared;
}

void RouteFlow::apply_hints(size_t index, Trails& trails) {
  const arch::Abi& abi = model().abi();
  const std::optional<int64_t> top = steps_[index].frame[0];
  trails.registers[abi.stack_pointer] = top ? Trail{Trail::kFrame, *top} : Trail();
  for (const FunctionModel::Hint& hint : model().hints(index)) {
    const Trail& trail = trails.registers[hint.number];
    if (trail.route > Trail::kImage && trail.offset == hint.value.offset)
      note_cast(trail.route, hint.value.type);
  }
  for (const binary::VariablePlace* place : in_registers(index)) {
    if (place->is_in_memory) continue;
    Trail& trail = trails.registers[abi.from_dwarf[place->dwarf_register]];
    const Route& known = routes_[trail.route];
    const bool is_nameless =
        known.kind == Route::Kind::kLoad && known.from.route == Trail::kUnknown;
    if (trail.route <= Trail::kNull || (is_nameless && !is_alias(*place)))
      trail = moved_by(variable_trail({place, place->piece_offset}), -place->offset);
  }
}

Trail RouteFlow::trail_of(const binary::VariablePlace& variable, size_t index,
                          const Trails& trails) const {
  const arch::Abi& abi = model().abi();
  if (variable.dwarf_register == binary::VariablePlace::kCallFrame)
    return {Trail::kFrame, variable.offset};
  if (variable.dwarf_register >= std::ssize(abi.from_dwarf) || index >= steps_.size()) return {};
  return moved_by(trails.registers[abi.from_dwarf[variable.dwarf_register]], variable.offset);
}

// Numbers have routes too, so of two registers only one that is known to be a pointer counts.
Trail RouteFlow::sum(size_t index, const Trail& a, int a_register, const Trail& b,
                     int b_register) const {
  const auto rank = [&](const Trail& trail, int number) {
    const bool is_typed =
        number != arch::kNoRegister && (steps_[index].pointers >> number & 1) != 0;
    if (is_typed || routes_[trail.route].is_pointer || trail.route == Trail::kFrame ||
        trail.route == Trail::kImage)
      return 2;
    return trail.route > Trail::kNull ? 1 : 0;
  };
  const int order = rank(a, a_register) - rank(b, b_register);
  return order == 0 ? Trail() : indexed(order > 0 ? a : b);
}

Trail RouteFlow::address_of(size_t index, const Trails& trails) const {
  const arch::MemoryOperand& memory = model().instructions()[index].memory;
  if (memory.is_thread_relative) return {};
  const bool has_index = memory.index != arch::kNoRegister;
  if (memory.base == arch::kNoRegister) {
    // Only code that is not position independent has an address beside a register.
    const bool is_address =
        !has_index || types_.elf().symbol_at(Symbol::Kind::kObject, memory.displacement);
    return is_address ? Trail{Trail::kImage, memory.displacement, has_index} : Trail();
  }
  Trail base = trails.registers[memory.base];
  if (has_index && memory.scale == 1 &&
      model().instructions()[index].extension == arch::Extension::kNone) {
    base = sum(index, base, memory.base, trails.registers[memory.index], memory.index);
  } else if (has_index || memory.has_unknown_index) {
    base = indexed(base);
  }
  return moved_by(base, memory.displacement);
}

TypedOffset RouteFlow::place_at(const Trail& address, const FlowValue& followed) {
  TypeId pointee = pointee_of(address.route);
  int64_t offset = address.offset;
  if (address.route == Trail::kImage) {
    const auto symbol = types_.elf().symbol_at(Symbol::Kind::kObject, address.offset);
    pointee = symbol ? types_.type_of(*symbol) : 0;
    offset -= symbol ? static_cast<int64_t>(symbol->start) : 0;
  }
  const Type* type = types_.type(pointee);
  const bool is_inside = type != nullptr && offset >= 0 && offset < TypedOffset::kOffsetLimit &&
                         (type->size == 0 || static_cast<uint64_t>(offset) < type->size);
  const TypedOffset own =
      is_inside ? TypedOffset{pointee, static_cast<uint32_t>(offset)} : TypedOffset();
  // Bytes are cast to what they hold.
  const bool is_node = is_inside && is_library_name(type->name) && !type->members.empty();
  if (is_inside && type->size != 1 && !address.is_indexed && (!address.is_beyond || is_node))
    return own;
  const TypedOffset other = types_.place_of(types_.as_object(followed));
  return other.type != 0 || address.is_beyond ? other : own;
}

FlowValue RouteFlow::followed_argument(size_t call, size_t number) const {
  return number < steps_[call].arguments.size() ? steps_[call].arguments[number] : FlowValue();
}

Trail RouteFlow::load(size_t index, int64_t shift, const Trails& trails) {
  const Trail address = moved_by(address_of(index, trails), shift);
  if (address.route != Trail::kFrame)
    return loaded(address, place_at(address, steps_[index].address + FlowValue::constant(shift)));
  const auto slot = address.is_indexed ? trails.slots.end() : trails.slots.find(address.offset);
  const Trail spilled = slot != trails.slots.end() ? slot->second : Trail();
  const Piece piece = in_frame(index, address.offset);
  if (piece.first == nullptr || routes_[spilled.route].kind == Route::Kind::kResult) return spilled;
  if (spilled.route <= Trail::kNull || !is_alias(*piece.first)) return variable_trail(piece);
  // Without optimisation, this is the first that DWARF says of an argument.
  const Route declared = routes_[variable_trail(piece).route];
  if (Route& route = routes_[spilled.route]; route.kind == Route::Kind::kArgument &&
                                             route.variable == nullptr &&
                                             piece.first->is_parameter) {
    route.variable = piece.first;
    route.pointee = declared.pointee;
    route.is_pointer = declared.is_pointer;
  }
  return spilled;
}

Trail RouteFlow::read(size_t index, const arch::Operand& operand, const Trails& trails,
                      int64_t shift) {
  if (operand.is_immediate()) {
    if (operand.value == 0) return {Trail::kNull};
    const bool is_address = types_.elf().segments().front().address != 0 &&
                            types_.elf().symbol_at(Symbol::Kind::kObject, operand.value);
    return is_address ? Trail{Trail::kImage, operand.value} : Trail();
  }
  const arch::Instruction& instruction = model().instructions()[index];
  if (!instruction.is_wide) return {};
  if (operand.is_register()) return trails.registers[operand.value];
  const bool is_word =
      operand.kind == arch::Operand::Kind::kMemory && instruction.element_bytes() == kPointerBytes;
  return is_word ? load(index, shift, trails) : Trail();
}

Trail RouteFlow::result(size_t index, const Trails& trails) {
  using Kind = arch::Instruction::Kind;
  const arch::Instruction& instruction = model().instructions()[index];
  const auto left = [&] { return read(index, instruction.left, trails); };
  const auto source = [&] { return read(index, instruction.source, trails); };
  const bool by_constant = instruction.source.is_immediate();
  // A product is an index, never a pointer.
  if ((instruction.kind == Kind::kAdd || instruction.kind == Kind::kSubtract) &&
      (instruction.factor != 1 || instruction.multiplier.is_register()))
    return indexed(left());
  switch (instruction.kind) {
    case Kind::kMove:
      return source();
    case Kind::kConditionalMove: {
      // In `node ? &node->value : nullptr`, the pointer that was not moved on is the null one.
      const Trail first = left();
      const Trail second = source();
      const bool tests_null = first.route > Trail::kImage && first.route == second.route &&
                              (first.offset == 0 || second.offset == 0) && !first.is_indexed &&
                              !second.is_indexed;
      return !tests_null ? join(first, second) : first.offset != 0 ? first : second;
    }
    case Kind::kLoadAddress:
      return instruction.is_wide ? address_of(index, trails) : Trail();
    case Kind::kAdd:
      if (by_constant) return moved_by(left(), instruction.source.value);
      return sum(index, left(), register_of(instruction.left), source(),
                 register_of(instruction.source));
    case Kind::kSubtract:
      if (by_constant) return moved_by(left(), -instruction.source.value);
      return routes_[source().route].is_pointer
                 ? Trail()
                 : sum(index, left(), register_of(instruction.left), {}, arch::kNoRegister);
    case Kind::kAnd:
      // It aligns a pointer, or takes a tag off it.
      return by_constant && instruction.source.value < 0 ? left() : Trail();
    default:
      return {};
  }
}

void RouteFlow::store(size_t index, int64_t shift, uint32_t width, const Trail& value,
                      Trails& trails, std::vector<Store>& stores) {
  constexpr size_t kMostSlots = 128;
  const Trail address = moved_by(address_of(index, trails), shift);
  const bool is_slot = address.route == Trail::kFrame && !address.is_indexed;
  if (is_slot) forget_slots(trails, address.offset, width);
  if (width != kPointerBytes || value.route == Trail::kUnknown) return;
  if (is_slot && trails.slots.size() < kMostSlots) trails.slots[address.offset] = value;
  if (routes_[value.route].kind == Route::Kind::kResult)
    stores.push_back(
        {address, place_at(address, steps_[index].address + FlowValue::constant(shift)), value});
}

void RouteFlow::move_words(size_t index, Trails& trails, std::vector<Store>& stores) {
  using Word = arch::WordMove::Word;
  const arch::WordMove& move = *steps_[index].word_move;
  std::array<Trail, std::tuple_size_v<arch::WordMove::Words>> words;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word from = move.from[i];
    if (from.kind == Word::Kind::kGeneral) words[i] = trails.registers[from.number];
    if (from.kind == Word::Kind::kMemory) words[i] = load(index, from.lane * kPointerBytes, trails);
    const auto lane = trails.lanes.find({from.number, from.lane});
    if (from.kind == Word::Kind::kVector && lane != trails.lanes.end()) words[i] = lane->second;
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const Word to = move.to[i];
    if (to.kind == Word::Kind::kGeneral) trails.registers[to.number] = words[i];
    if (to.kind == Word::Kind::kMemory)
      store(index, to.lane * kPointerBytes, kPointerBytes, words[i], trails, stores);
    if (to.kind != Word::Kind::kVector) continue;
    trails.lanes.erase({to.number, to.lane});
    if (words[i].route != Trail::kUnknown) trails.lanes[{to.number, to.lane}] = words[i];
  }
}

void RouteFlow::call(size_t index, Trails& trails) {
  constexpr int64_t kLeastContainerBytes = 24;
  const arch::Abi& abi = model().abi();
  const Trail first = trails.registers[abi.arguments[0]];
  const bool returns_first = returns_first_argument(callee(index));
  for (const Trail filled : {first, trails.registers[abi.arguments[abi.result_argument]]}) {
    if (filled.route == Trail::kFrame && !returns_first)
      forget_slots(trails, filled.offset, kLeastContainerBytes);
  }
  for (const uint8_t number : abi.arguments) trails.registers[number] = {};
  trails.lanes.clear();
  for (size_t word = 0; word < abi.results.size(); ++word)
    trails.registers[abi.results[word]] = {result_of(index, word)};
  if (returns_first) trails.registers[abi.results[0]] = first;
}

std::vector<RouteFlow::Store> RouteFlow::execute(size_t index, Trails& trails) {
  const arch::Instruction& instruction = model().instructions()[index];
  std::vector<Store> stores;
  if (instruction.kind == arch::Instruction::Kind::kCall) {
    call(index, trails);
    return stores;
  }
  const std::optional<arch::WordMove>& words = steps_[index].word_move;
  const Trail value = words ? Trail() : result(index, trails);
  const arch::MemoryOperand& memory = instruction.memory;
  const uint32_t bytes = instruction.element_bytes();
  Trail second;
  if (instruction.is_pair())
    second = read(index, memory.loads ? instruction.source : instruction.second, trails, bytes);
  if (memory.stores && !memory.is_implied) {
    store(index, 0, bytes, value, trails, stores);
    if (instruction.is_pair()) store(index, bytes, bytes, second, trails, stores);
  }
  const int moved = instruction.writes_back() ? memory.base : arch::kNoRegister;
  for (int number = 0; number < std::ssize(trails.registers); ++number) {
    if (!instruction.writes(number) || number == moved) continue;
    trails.registers[number] = number == register_of(instruction.target) ? value
                               : memory.loads && number == register_of(instruction.second)
                                   ? second
                                   : Trail();
  }
  if (words) move_words(index, trails, stores);
  if (instruction.writes_back()) {
    Trail& base = trails.registers[moved];
    base = instruction.write_back.is_immediate() ? moved_by(base, instruction.write_back.value)
                                                 : indexed(base);
  }
  return stores;
}

}  // namespace memprof::naming
