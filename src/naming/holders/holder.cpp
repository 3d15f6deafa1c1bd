#include "naming/holders/holder.h"

#include <algorithm>
#include <ranges>

#include "binary/demangle.h"
#include "naming/containers.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

bool is_closure(const Type& type) {
  return std::ranges::any_of(std::array{"lambda", "{closure", ".omp_data"}, [&](const char* word) {
    return type.name.find(word) != std::string::npos;
  });
}

/// A descriptor has no size, so it is taken to reach up to the next member.
const Member* member_with(const Names& names, const Type& type, uint64_t offset) {
  const Member* found = nullptr;
  for (const Member& member : type.members) {
    if (member.offset > offset) break;
    if (type.kind == Type::Kind::kUnion && !has_pointer(names, member.type)) continue;
    const bool holds =
        member_holds(names, type, member, offset) || is_descriptor(*names.type(member.type));
    if (holds &&
        (found == nullptr || has_pointer(names, member.type) || member.offset > found->offset))
      found = &member;
  }
  return found;
}

std::string owner_name(const Type& type) {
  std::string name = without_template_arguments(type.name);
  binary::replace_every(name, "(anonymous namespace)::", "");
  return name;
}

bool is_smart_pointer(const Type& type) {
  const std::string name = without_template_arguments(type.name);
  return name.ends_with("_ptr") || name.ends_with("::Option") || name.ends_with("::Box");
}

bool is_this(std::string_view name) {
  return name == "this" || name == "self";
}

/// Spells a holder, from its start onwards.
class HolderSpeller {
 public:
  HolderSpeller(const Holder& holder, Language language) : language_(language) {
    const bool is_usable = !is_this(holder.root);
    if (is_usable) variable_ = {holder.root, holder.root, holder.scope};
    variable_.goes_by_path = !holder.is_alias || holder.anchor != Holder::Anchor::kArgument;
    for (const Hop& hop : holder.hops) add(hop);
    if (variable_.name.empty()) variable_ = {plumbing_};
    variable_.goes_by_path &= has_member_ && !variable_.path.empty();
    if (variable_.path.empty()) variable_.scope.clear();
    variable_.holds_bytes = !holder.hops.empty() && holder.hops.back().holds_bytes;
  }

  const Variable& variable() const { return variable_; }

 private:
  void add(const Hop& hop) {
    if (hop.is_self_link) {
      is_many_ = true;
      return;
    }
    is_many_ |= hop.is_indexed;
    bool is_indirect = hop.is_indirect;
    for (const Hop::Link& link : hop.links) {
      const bool is_first = &link == hop.links.data();
      if (is_first && hop.is_capture) {
        variable_ = {link.member, link.member};
        is_many_ = false;
      } else if (link.is_plumbing) {
        plumbing_ = qualified(link);
        in_container_ = true;
        continue;
      } else {
        if (link.is_own_member) variable_.goes_by_path = false;
        add(link, is_indirect);
      }
      is_indirect = in_container_ = false;
    }
    in_container_ |= hop.in_container;
    const bool is_element = hop.is_element || (hop.is_indexed && hop.links.empty());
    is_many_ |= is_element || hop.in_container;
    if (!is_element || in_container_ || variable_.name.empty() || variable_.name.ends_with(']'))
      return;
    variable_.name += "[]";
    if (!variable_.path.empty()) variable_.path += "[]";
  }

  void add(const Hop::Link& link, bool is_indirect) {
    const bool has_arrows = language_ == Language::kC || language_ == Language::kCpp;
    const char* mark = language_ == Language::kFortran ? "%"
                       : has_arrows && is_indirect     ? "->"
                                                       : ".";
    // A class's own member starts a path afresh, so the names of its users do not pile up.
    if (starts_afresh_ || (variable_.path.empty() && has_member_)) {
      variable_.path = variable_.name;
      variable_.scope.clear();
    }
    if (is_many_ || link.is_one_of_many) variable_.path.clear();
    if (!variable_.path.empty()) variable_.path += mark + link.member;
    variable_.name = qualified(link);
    starts_afresh_ = link.is_own_member;
    is_many_ = false;
    has_member_ = true;
  }

  std::string qualified(const Hop::Link& link) const {
    const char* mark = language_ == Language::kFortran ? "%"
                       : language_ == Language::kGo    ? "."
                                                       : "::";
    return link.owner + mark + link.member;
  }

  Language language_;
  Variable variable_;
  std::string plumbing_;  ///< The name of last resort.
  bool is_many_ = false;
  bool has_member_ = false;
  bool in_container_ = false;
  bool starts_afresh_ = false;
};

}  // namespace

Hop Hop::into(ModuleTypes& types, TypedOffset place) {
  constexpr int kMostLevels = 32;
  const Names& names = types.info().types();
  Hop hop = {.offset = place.offset};
  if (place.offset == TypedOffset::kAnywhere) return hop;
  TypeId id = place.type;
  uint64_t offset = place.offset;
  std::string owner;
  bool is_collection = false;
  const Type* type = names.type(id);
  hop.is_typed = type != nullptr;
  for (int level = 0; type != nullptr && level < kMostLevels; ++level, type = names.type(id)) {
    if (const Type* element = names.type(type->element);
        element != nullptr && !is_descriptor(*type)) {
      hop.is_element = true;
      id = type->element;
      offset %= std::max<uint64_t>(element->size, 1);
      continue;
    }
    if (!has_members(type) || is_descriptor(*type)) break;
    const bool is_library = is_library_name(type->name);
    if (is_library && !hop.in_container) {
      hop.in_container = true;
      hop.holds_bytes = is_byte_container(*type);
      is_collection = !is_smart_pointer(*type);
    }
    const Member* member = member_with(names, *type, offset);
    if (member == nullptr) break;
    const bool is_inner = hop.in_container && (type->name.empty() ||
                                               type->name.find("(anonymous ") != std::string::npos);
    if (!is_library && !is_inner && !member->name.empty() && !member->is_base) {
      Link link = {owner_name(*type), member->name, hop.is_element || hop.in_container,
                   is_own_container(names, *type) || member->name == "__0"};
      if (hop.links.empty() && is_closure(*type)) {
        hop.is_capture = true;
        link.member.erase(
            0, link.member.starts_with("_ref__") ? 6 : link.member.find_first_not_of('_'));
      }
      hop.links.push_back(std::move(link));
      hop.is_element = hop.in_container = is_collection = false;
      owner = type->name;
    }
    id = member->type;
    offset -= member->offset;
  }
  if (type == nullptr) return hop;
  hop.is_pointer = offset == 0 && (type->kind == Type::Kind::kPointer || is_descriptor(*type));
  hop.is_number = !hop.is_pointer && (!has_members(type) || is_descriptor(*type));
  if (type->kind != Type::Kind::kPointer) return hop;
  hop.pointee = types.info().pointee(id);
  const Type* target = names.type(hop.pointee);
  hop.is_self_link = target != nullptr && target->name == owner && !is_collection;
  if (!hop.in_container)
    hop.holds_bytes = target == nullptr || target->size == 1 || is_open_ended(names, *target);
  return hop;
}

bool Holder::has_member() const {
  return std::ranges::any_of(hops, [](const Hop& hop) {
    return !hop.is_self_link && !hop.is_capture &&
           !std::ranges::all_of(hop.links, &Hop::Link::is_plumbing);
  });
}

bool Holder::has_name() const {
  return variable(Language::kC).has_value();
}

bool Holder::is_container() const {
  for (const Hop& hop : std::views::reverse(hops)) {
    if (hop.in_container) return true;
    if (!hop.links.empty() && !hop.is_self_link) return hop.links.back().is_plumbing;
  }
  return false;
}

std::optional<Variable> Holder::variable(Language language) const {
  const HolderSpeller speller(*this, language);
  return speller.variable().name.empty() ? std::nullopt : std::optional(speller.variable());
}

}  // namespace memprof::naming
