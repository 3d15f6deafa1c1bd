// Follows a new block forwards from its allocation, and chooses among the places that it reaches.

#include <algorithm>
#include <deque>

#include "naming/containers.h"
#include "naming/holders/holder_search.h"

namespace memprof::naming {

struct HolderSearch::Receivers {
  Holder owner;   ///< A local that contains the pointer.
  Holder alias;   ///< A local that is the pointer.
  Holder stored;  ///< Memory outside the frame.
  Holder linked;  ///< The same, in another node of its list or tree.
  Holder inside;  ///< The same, for an address further into the block.
  std::optional<size_t> returned;

  /// The outermost counts, and of those the first.
  void add_local(Holder local) {
    if (!local.has_name()) return;
    Holder& best = local.is_alias ? alias : owner;
    if (!best.has_name() || local.depth < best.depth) best = std::move(local);
  }

  void add_stored(Holder target, bool is_start) {
    if (!target.says_something() || target.hops.empty()) return;
    Holder& best = target.hops.back().is_self_link ? linked : is_start ? stored : inside;
    const auto is_weak = [](const Holder& one) {
      return one.is_alias && one.anchor == Holder::Anchor::kLocal && !one.has_member();
    };
    if (!best.says_something() || (is_weak(best) && !is_weak(target))) best = std::move(target);
  }

  Holder choose() const {
    const bool has_owner = owner.says_something();
    // A container that is moved goes into another. Any other copy of its pointer is a view.
    if (stored.says_something() &&
        (!has_owner || owner.depth > stored.depth ||
         (stored.is_container() == owner.is_container() &&
          (stored.has_member() || stored.anchor != Holder::Anchor::kLocal)))) {
      return stored;
    }
    if (returned && !owner.leads_outwards())
      return {.anchor = Holder::Anchor::kResult, .number = *returned};
    if (has_owner && (!alias.has_name() || owner.is_container() || owner.depth <= alias.depth))
      return owner;
    if (linked.has_member() || linked.leads_outwards() || linked.anchor == Holder::Anchor::kGlobal)
      return linked;
    if (inside.says_something() && (!alias.has_name() || alias.depth > inside.depth)) return inside;
    return alias.has_name() ? alias : linked;
  }
};

void HolderSearch::note_receivers(size_t index, uint32_t block, Trails& trails, Receivers& found) {
  using Kind = arch::Instruction::Kind;
  constexpr int64_t kLargestHeader = 64;
  const FunctionModel& model = flow_.model();
  const arch::Abi& abi = model.abi();
  const auto is_start = [&](const Trail& trail) {
    return trail.route == block && !trail.is_indexed && trail.offset >= 0 &&
           trail.offset <= kLargestHeader;
  };
  const auto holds_block = [&](uint8_t number) { return is_start(trails.registers[number]); };
  for (const binary::VariablePlace* place : flow_.in_registers(index)) {
    if (!place->is_in_memory && is_start(flow_.trail_of(*place, index, trails)))
      found.add_local(of_piece({place, place->piece_offset}));
  }
  const Kind kind = model.instructions()[index].kind;
  const Names& names = types_.info().types();
  if (!found.returned && has_pointer(names, model.facts().result)) {
    const size_t words = names.type(model.facts().result)->size > sizeof(void*) ? 2 : 1;
    const bool is_in_registers = names.type(model.facts().result)->size <= 2 * sizeof(void*);
    for (size_t word = words; kind == Kind::kReturn && is_in_registers && word-- > 0;) {
      if (trails.registers[abi.results[word]].route == block) found.returned = word;
    }
    if (kind == Kind::kJump && returns_first_argument(flow_.callee(index)) &&
        holds_block(abi.arguments[0]))
      found.returned = 0;
  }
  // A library's function links a node into the container that it is given with it.
  if (kind == Kind::kCall && is_library_name(flow_.callee(index)) &&
      fills_container(flow_.callee(index)) && !found.stored.says_something()) {
    const auto is_passed = [&](uint8_t number) {
      const Trail& trail = trails.registers[number];
      const auto slot = trails.slots.find(trail.offset);
      // A temporary is moved from, but a variable may only be read.
      return holds_block(number) ||
             (trail.route == Trail::kFrame && slot != trails.slots.end() &&
              is_start(slot->second) && flow_.in_frame(index, trail.offset).first == nullptr);
    };
    for (size_t number = 0;
         number < abi.arguments.size() && std::ranges::any_of(abi.arguments, is_passed); ++number) {
      if (is_passed(abi.arguments[number]) ||
          trails.registers[abi.arguments[number]].route <= Trail::kNull)
        continue;
      if (Holder target = at_argument(index, trails, number); target.is_container())
        found.add_stored(std::move(target), true);
    }
  }
  for (const RouteFlow::Store& store : flow_.execute(index, trails)) {
    if (store.value.route != block || flow_.descends(store.address.route, block)) continue;
    if (store.address.route != Trail::kFrame) {
      found.add_stored(at(index, store.address, store.place), is_start(store.value));
    } else if (is_start(store.value)) {
      // A variable's place may begin only after the store that puts it there.
      found.add_local(of_piece(flow_.in_frame(index + 1, store.address.offset)));
    }
  }
}

Holder HolderSearch::follow(size_t call, size_t word, std::span<const int64_t> slots,
                            Holder owner) {
  constexpr size_t kMostSteps = 3000;
  const FunctionModel& model = flow_.model();
  const uint32_t block = flow_.result_of(call, word);
  Trails start = flow_.before(call);
  // Whatever an earlier turn of a loop got from the call is another block.
  for (Trail& trail : start.registers) {
    if (trail.route == block) trail = {};
  }
  std::erase_if(start.slots, [&](const auto& slot) { return slot.second.route == block; });
  flow_.execute(call, start);
  if (Trail& result = start.registers[model.abi().results[word]];
      !slots.empty() && result.route == block)
    result = {};
  for (const int64_t offset : slots) start.slots[offset] = {block};

  Receivers found;
  found.add_local(std::move(owner));
  std::deque<std::pair<size_t, Trails>> paths;
  if (model.falls_through(call)) paths.emplace_back(call + 1, std::move(start));
  // Breadth first, so that the nearest receiver is the first.
  HashSet<size_t> seen = {call};
  for (; !paths.empty() && seen.size() < kMostSteps; paths.pop_front()) {
    auto& [index, trails] = paths.front();
    const auto is_block = [&](const auto& entry) { return entry.second.route == block; };
    const bool is_held = std::ranges::count(trails.registers, block, &Trail::route) != 0 ||
                         std::ranges::any_of(trails.slots, is_block) ||
                         std::ranges::any_of(trails.lanes, is_block);
    if (!is_held || !seen.insert(index).second) continue;
    flow_.apply_hints(index, trails);
    if (const auto target = model.jump_target(index)) {
      // A variable's place in the frame begins with its scope, often at a branch.
      for (const auto& [offset, value] : trails.slots) {
        if (value == Trail{block}) found.add_local(of_piece(flow_.in_frame(index, offset)));
      }
      paths.emplace_back(*target, trails);
    }
    note_receivers(index, block, trails, found);
    if (model.falls_through(index)) paths.emplace_back(index + 1, std::move(trails));
  }
  return found.choose();
}

}  // namespace memprof::naming
