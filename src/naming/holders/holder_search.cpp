// Turns routes into holders. receivers.cpp follows a new block to where it is kept.

#include "naming/holders/holder_search.h"

#include <algorithm>

#include "base/text.h"
#include "binary/demangle.h"
#include "naming/containers.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

/// "table" for "table.3", as compilers call a function's static variable.
std::string without_serial(std::string name) {
  const size_t dot = name.rfind('.');
  if (dot != std::string::npos && parse_unsigned(std::string_view(name).substr(dot + 1)))
    name.resize(dot);
  binary::replace_every(name, "(anonymous namespace)::", "");
  return name;
}

bool ends_alike(const Hop& a, const Hop& b) {
  return !a.links.empty() && !b.links.empty() && a.links.back().member == b.links.back().member;
}

}  // namespace

Holder HolderSearch::of_piece(RouteFlow::Piece piece) {
  const auto [variable, offset] = piece;
  if (variable == nullptr) return {};
  const binary::Scope& scope = flow_.model().facts().scopes[variable->scope];
  Holder holder = {.anchor = Holder::Anchor::kLocal,
                   .root = std::string(variable->name),
                   .scope = without_template_arguments(scope.function),
                   .depth = scope.depth,
                   .is_alias = flow_.is_alias(*variable),
                   .hops = {Hop::into(types_, {variable->type, static_cast<uint32_t>(offset)})}};
  // An inlined function's pointer to what it returns says no more than a wrapper's does.
  const Type* result = types_.type(scope.result);
  const bool returns_pointer = result != nullptr && result->kind == Type::Kind::kPointer;
  if (holder.is_alias && scope.depth != 0 && returns_pointer && !variable->is_parameter)
    holder.root.clear();
  return holder;
}

Holder HolderSearch::of_global(const Trail& address) {
  const auto symbol = types_.elf().symbol_at(Symbol::Kind::kObject, address.offset);
  if (!symbol) return {};
  const std::string name = symbol->name.substr(0, symbol->name.rfind("@got"));
  if (is_library_name(name)) return {};
  return {.anchor = Holder::Anchor::kGlobal,
          .root = without_serial(name),
          .scope = std::string(base_name(symbol->definition.file))};
}

Holder HolderSearch::of_route(uint32_t id) {
  const Route route = flow_.route(id);
  switch (route.kind) {
    case Route::Kind::kFixed:
      return {};
    case Route::Kind::kVariable:
      return of_piece({route.variable, route.number});
    case Route::Kind::kResult:
      return of_result(route.call, route.number);
    case Route::Kind::kLoad:
      return at(0, route.from, route.place);
    case Route::Kind::kArgument:
      break;
  }
  Holder holder = {.anchor = Holder::Anchor::kArgument, .number = route.number, .is_alias = true};
  if (route.variable != nullptr) {
    holder.root = route.variable->name;
    holder.scope = without_template_arguments(flow_.model().facts().scopes[0].function);
  }
  return holder;
}

Holder HolderSearch::at(size_t index, const Trail& address, TypedOffset place) {
  if (address.route == Trail::kFrame) return of_piece(flow_.in_frame(index, address.offset));
  const bool is_global = address.route == Trail::kImage;
  Holder holder = is_global ? of_global(address) : of_route(address.route);
  // A slot of the GOT is no step in the source.
  if (is_global && place.type == types_.made_up(Type::Kind::kPointer, "void*", sizeof(void*)))
    return holder;
  Hop hop = Hop::into(types_, place);
  const Route& route = flow_.route(address.route);
  const Type* pointer = route.variable != nullptr ? types_.type(route.variable->type) : nullptr;
  const bool is_root =
      holder.hops.empty() ||
      (holder.hops.size() == 1 && holder.hops[0].links.empty() && !holder.hops[0].in_container);
  hop.offset = address.offset;
  hop.is_indexed = address.is_indexed || address.is_beyond;
  if (is_root && !hop.links.empty())
    hop.links[0].is_own_member = holder.root == "this" || holder.root == "self";
  hop.is_indirect =
      !(holder.anchor == Holder::Anchor::kGlobal && holder.hops.empty()) &&
      (pointer == nullptr || !route.variable->is_in_memory || route.kind != Route::Kind::kArgument);
  holder.hops.push_back(std::move(hop));
  return holder;
}

Holder HolderSearch::at_argument(size_t call, const Trails& trails, size_t number, int64_t offset) {
  Trail address = trails.registers[flow_.model().abi().arguments[number]];
  address.offset += offset;
  const FlowValue followed = flow_.followed_argument(call, number) + FlowValue::constant(offset);
  return at(call, address, flow_.place_at(address, followed));
}

Holder HolderSearch::of_result(size_t call, size_t word) {
  constexpr int kMostNesting = 6;
  // The empty entry ends any cycle.
  if (nesting_ == kMostNesting) return {};
  if (const auto [entry, is_new] = results_.try_emplace({call, word}); !is_new)
    return entry->second;
  ++nesting_;
  Holder holder;
  // What a container's method returns lies in that container.
  if (!returns_block(flow_.callee(call))) holder = at_argument(call, flow_.before(call), 0);
  if (!holder.is_container() || !holder.says_something()) holder = follow(call, word, {});
  --nesting_;
  return results_[{call, word}] = holder;
}

Holder HolderSearch::of_operand(uint64_t address, bool& is_indexed) {
  const auto index = flow_.model().index_at(address);
  if (!index) return {};
  const arch::MemoryOperand& memory = flow_.model().instructions()[*index].memory;
  if (!memory.is_accessed()) return {};
  const Trail trail = flow_.address_of(*index, flow_.before(*index));
  is_indexed = trail.is_indexed;
  return of_route(trail.route);
}

Holder HolderSearch::inlined_container(size_t call, const Trails& trails) {
  const binary::FunctionFacts& facts = flow_.model().facts();
  for (const binary::VariablePlace& place : facts.places) {
    if ((place.name != "this" && place.name != "self") || place.is_in_memory ||
        !place.code.contains(flow_.model().instructions()[call].address))
      continue;
    const std::string& method = facts.scopes[place.scope].function;
    if (!is_library_name(method) || !fills_container(method)) continue;
    const Trail address = flow_.trail_of(place, call, trails);
    Holder holder = at(call, address, flow_.place_at(address, types_.stored_at({place.type})));
    if (holder.is_container() && holder.says_something()) return holder;
  }
  return {};
}

Holder HolderSearch::declared_at(size_t call, bool is_result) {
  for (const binary::Declaration& one :
       types_.info().declarations_at(flow_.model().instructions()[call].address)) {
    if (is_library_name(one.scope.function)) continue;
    const Names& names = types_.info().types();
    if (one.variable.empty() || !has_pointer(names, one.type)) continue;
    const Type& type = *names.type(one.type);
    const bool is_container = is_library_name(type.name) || is_own_container(names, type);
    const bool is_pointer = type.kind == Type::Kind::kPointer;
    if (is_view(type) || !(is_container || is_pointer || is_result)) return {};
    const Type* result = names.type(one.scope.result);
    if (is_pointer && one.scope.depth != 0 && result != nullptr && result->kind == type.kind)
      continue;
    return {.anchor = Holder::Anchor::kLocal,
            .root = std::string(one.variable),
            .scope = without_template_arguments(one.scope.function),
            .depth = one.scope.depth,
            .is_alias = is_pointer,
            .hops = {{.in_container = is_container}}};
  }
  return {};
}

Holder HolderSearch::of_allocation(uint64_t address, std::string_view callee) {
  const auto call = flow_.model().index_at(address);
  if (!call) return {};
  if (flow_.callee(*call) == "posix_memalign")
    return continued(address, {.anchor = Holder::Anchor::kArgument, .hops = {{}}});
  const Trails trails = flow_.before(*call);
  Holder holder;
  if (!returns_block(callee)) {
    // The first argument is the container, or else the place for the result.
    const arch::Abi& abi = flow_.model().abi();
    const bool has_result =
        trails.registers[abi.arguments[abi.result_argument]].route == Trail::kFrame;
    const size_t number = has_result ? abi.result_argument : 0;
    const Trail first = trails.registers[abi.arguments[number]];
    holder = at_argument(*call, trails, number);
    const auto is_found = [&] { return holder.is_container() && holder.says_something(); };
    if (!is_found() && fills_container(callee) && first.route == Trail::kFrame &&
        callee.find("std::_") == callee.npos)
      holder = at_argument(*call, trails, number == 0 ? 1 : 0);
    if (!is_found()) holder = inlined_container(*call, trails);
    if (first.route == Trail::kFrame &&
        (!is_found() || (holder.anchor == Holder::Anchor::kLocal &&
                         flow_.in_frame(*call, first.offset).first != nullptr))) {
      const std::array<int64_t, 3> slots = {first.offset, first.offset + 8, first.offset + 16};
      holder = follow(*call, 0, slots, holder);
    }
  }
  if (!holder.says_something()) holder = follow(*call, 0, {});
  if (!holder.says_something() || (holder.is_alias && holder.anchor == Holder::Anchor::kLocal)) {
    if (Holder container = inlined_container(*call, trails); container.says_something())
      return container;
  }
  if (holder.says_something() && (holder.anchor != Holder::Anchor::kLocal || holder.has_member()))
    return holder;
  const Holder declared = declared_at(*call, false);
  return declared.has_name() && (!holder.has_name() || declared.depth < holder.depth) ? declared
                                                                                      : holder;
}

Holder HolderSearch::continued(uint64_t address, const Holder& inner) {
  const auto call = flow_.model().index_at(address);
  if (!call) return {};
  std::span<const Hop> rest = inner.hops;
  Holder outer;
  const Trails trails = flow_.before(*call);
  if (inner.anchor == Holder::Anchor::kResult) {
    outer = follow(*call, inner.number, {});
    if (!outer.says_something()) outer = declared_at(*call, true);
  } else if (const Trail passed = trails.registers[flow_.model().abi().arguments[inner.number]];
             rest.empty()) {
    outer = of_route(passed.route);
  } else {
    const Hop& own = rest.front();
    outer = at_argument(*call, trails, inner.number, own.offset);
    if (passed.route == Trail::kFrame &&
        (outer.anchor == Holder::Anchor::kLocal || !outer.says_something()))
      outer = follow(*call, 0, std::array{passed.offset + own.offset}, outer);
    if (passed.route == Trail::kFrame && !outer.says_something()) outer = declared_at(*call, true);
    if (outer.hops.empty()) return {};
    Hop& last = outer.hops.back();
    if (last.links.empty() && !own.links.empty()) {
      // Only the callee knows the object's type.
      const Hop way = std::exchange(last, own);
      last.offset = way.offset;
      last.is_indirect = way.is_indirect;
      last.is_indexed |= way.is_indexed || way.is_element;
    } else if (!own.links.empty() && !ends_alike(last, own)) {
      return {};
    }
    last.is_indexed |= own.is_indexed;
    // A method's own member keeps the name that its class gives it.
    for (size_t back = 1; back <= std::min(last.links.size(), own.links.size()); ++back)
      last.links[last.links.size() - back].is_own_member |=
          own.links[own.links.size() - back].is_own_member;
    rest = rest.subspan(1);
  }
  if (!outer.says_something()) return {};
  outer.hops.insert(outer.hops.end(), rest.begin(), rest.end());
  return outer;
}

std::string_view HolderSearch::callee_at(uint64_t address) const {
  const auto call = flow_.model().index_at(address);
  return call ? std::string_view(flow_.callee(*call)) : std::string_view();
}

}  // namespace memprof::naming
