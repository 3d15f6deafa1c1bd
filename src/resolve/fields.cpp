#include "resolve/fields.h"

#include <algorithm>
#include <vector>

#include "resolve/user_code.h"

namespace memprof::resolve {
namespace {

constexpr size_t kMaxNesting = 64;

/// One level of the way from a type down to a byte of it.
struct Level {
  TypeId id = 0;
  const Type* type = nullptr;
  uint64_t offset = 0;  ///< Within this type.
  /// The members that hold the byte. The way goes on only if there is just one.
  std::vector<const Member*> members;
};

bool has_members(const Type* type) {
  return type != nullptr && (type->kind == Type::Kind::kStruct || type->kind == Type::Kind::kUnion);
}

/// An array that ends a struct may run past it, if it is declared with at most one element.
bool is_open_ended(const Names& names, const Type& owner, const Member& member) {
  const Type* type = names.type(member.type);
  if (&member != &owner.members.back() || type == nullptr) return false;
  const Type* element = names.type(type->element);
  return type->kind == Type::Kind::kArray && element != nullptr && type->size <= element->size;
}

bool member_holds(const Names& names, const Type& owner, const Member& member, uint64_t offset) {
  if (offset < member.offset) return false;
  const uint64_t within = offset - member.offset;
  if (member.bit_size != 0) {
    return within >= member.bit_offset / 8 &&
           within < (uint64_t{member.bit_offset} + member.bit_size + 7) / 8;
  }
  const Type* type = names.type(member.type);
  if (type == nullptr || (member.is_base && type->members.empty())) return false;
  return within < type->size || is_open_ended(names, owner, member);
}

std::vector<const Member*> members_at(const Names& names, const Type& type, uint64_t offset) {
  std::vector<const Member*> members;
  for (const Member& member : type.members) {
    if (member_holds(names, type, member, offset)) members.push_back(&member);
  }
  // In a struct, what overlaps an earlier member lies in its tail padding, or that one is empty.
  if (type.kind == Type::Kind::kStruct && members.size() > 1 && members.back()->bit_size == 0) {
    return {*std::ranges::max_element(members, {}, [&](const Member* member) {
      const Type* inner = names.type(member->type);
      return std::tuple(!has_members(inner) || !inner->members.empty(), member->offset, member);
    })};
  }
  return members;
}

std::vector<Level> descend(const Names& names, TypeId id, uint64_t offset) {
  std::vector<Level> levels;
  while (const Type* type = levels.size() < kMaxNesting ? names.type(id) : nullptr) {
    const Level& level = levels.emplace_back(id, type, offset, members_at(names, *type, offset));
    if (const Type* element = names.type(type->element); element != nullptr && element->size != 0) {
      id = type->element;
      offset %= element->size;
    } else if (level.members.size() == 1 && level.members[0]->bit_size == 0) {
      id = level.members[0]->type;
      offset -= level.members[0]->offset;
    } else {
      break;
    }
  }
  return levels;
}

/// The level to report: the user's outermost struct, past arrays and the nodes of containers.
size_t subject_of(const std::vector<Level>& levels) {
  const auto users = std::ranges::find_if(levels, [](const Level& level) {
    return has_members(level.type) && !is_standard_name(level.type->name);
  });
  if (users != levels.end()) return users - levels.begin();
  size_t first = 0;
  while (first + 1 < levels.size() && levels[first].type->kind == Type::Kind::kArray) ++first;
  return first;
}

TypedOffset fold(const std::vector<Level>& levels, bool offset_is_exact = true) {
  if (levels.empty()) return {};
  const size_t subject = subject_of(levels);
  if (!has_members(levels[subject].type)) return {levels[subject].id, 0};
  uint64_t offset = 0;
  for (size_t index = subject; index < levels.size(); ++index) {
    const Level& level = levels[index];
    if (index + 1 == levels.size()) {
      offset += level.offset;
    } else if (!level.members.empty()) {
      offset += level.members[0]->offset;
    }
  }
  const bool is_known = offset_is_exact && offset < TypedOffset::kAnywhere;
  return {levels[subject].id, is_known ? static_cast<uint32_t>(offset) : TypedOffset::kAnywhere};
}

/// The way down through the global or the block that holds the address.
std::vector<Level> descend_object(const Names& names, const DataEvidence& evidence) {
  if (evidence.symbol != nullptr) return descend(names, evidence.symbol->type, evidence.offset);
  const Type* type = evidence.site != nullptr ? names.type(evidence.site->type) : nullptr;
  if (type == nullptr || type->size == 0) return {};
  const TypeId id = evidence.site->type;
  if (!type->members.empty() && is_open_ended(names, *type, type->members.back())) {
    return descend(names, id, evidence.offset);
  }
  // Any other size means a header or a tail, at a place that the type does not tell.
  if (evidence.block_size % type->size != 0) return {};
  return descend(names, id, evidence.offset % type->size);
}

std::string alternatives(const std::vector<const Member*>& members) {
  constexpr size_t kMaxShown = 4;
  std::string text;
  for (size_t index = 0; index < std::min(members.size(), kMaxShown); ++index) {
    text +=
        (index == 0 ? "{" : "|") + (members[index]->name.empty() ? "..." : members[index]->name);
  }
  return text + (members.size() > kMaxShown ? "|...}" : "}");
}

}  // namespace

TypedOffset locate_field(const Names& names, const DataEvidence& evidence) {
  const std::vector<Level> object = descend_object(names, evidence);
  const CodePoint* code = evidence.instruction;
  const std::vector<Level> pointed =
      code != nullptr ? descend(names, code->data_type, code->data_offset) : std::vector<Level>();
  const TypedOffset by_object = fold(object, evidence.offset_is_exact);
  const TypedOffset by_pointer = fold(pointed);
  if (by_object.type == 0 || by_pointer.type == 0) return by_object.type ? by_object : by_pointer;
  if (!has_members(names.type(by_pointer.type))) return by_object;
  if (!evidence.offset_is_exact) return by_pointer;
  // The object says more if the pointer's type is a part of it. If it is not, the program has
  // put something else there, as in an arena or a union.
  const auto found = std::ranges::find(object, by_pointer.type, &Level::id);
  const bool is_library = is_standard_name(names.type(by_pointer.type)->name);
  return found != object.end() || (is_library && has_members(names.type(by_object.type)))
             ? by_object
             : by_pointer;
}

std::string field_label(const Names& names, TypedOffset place) {
  const std::vector<Level> levels = descend(names, place.type, place.offset);
  if (levels.empty()) return {};
  const std::string& type_name = levels[0].type->name;
  if (place.offset == TypedOffset::kAnywhere) return type_name;
  std::string path;
  bool in_array = false;
  for (const Level& level : levels) {
    in_array |= level.type->kind == Type::Kind::kArray;
    if (level.members.empty()) continue;
    const Member& first = *level.members[0];
    // The private members of a library's type mean nothing to the user of the struct around it.
    const bool is_private = is_standard_name(level.type->name) && first.name.starts_with('_');
    if (is_private && !path.empty() && !is_standard_name(type_name)) continue;
    const std::string name = level.members.size() > 1 ? alternatives(level.members) : first.name;
    if (name.empty()) continue;
    if (!path.empty()) path += in_array ? "[]." : ".";
    path += name;
    in_array = false;
  }
  return path.empty() ? type_name : type_name + "::" + path;
}

}  // namespace memprof::resolve
