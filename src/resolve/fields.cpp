#include "resolve/fields.h"

#include <algorithm>
#include <vector>

#include "resolve/typing/type_path.h"
#include "resolve/user_code.h"

namespace memprof::resolve {
namespace {

/// The level to report: the user's outermost struct, past arrays and the nodes of containers.
size_t subject_of(const std::vector<TypeLevel>& levels) {
  const auto users = std::ranges::find_if(levels, [](const TypeLevel& level) {
    return has_members(level.type) && !is_standard_name(level.type->name);
  });
  if (users != levels.end()) return users - levels.begin();
  size_t first = 0;
  while (first + 1 < levels.size() && levels[first].type->kind == Type::Kind::kArray) ++first;
  return first;
}

TypedOffset fold(const std::vector<TypeLevel>& levels, bool offset_is_exact = true) {
  if (levels.empty()) return {};
  const size_t subject = subject_of(levels);
  if (!has_members(levels[subject].type)) return {levels[subject].id, 0};
  uint64_t offset = 0;
  for (size_t index = subject; index < levels.size(); ++index) {
    const TypeLevel& level = levels[index];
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
std::vector<TypeLevel> descend_object(const Names& names, const DataEvidence& evidence) {
  if (evidence.symbol != nullptr) return descend(names, evidence.symbol->type, evidence.offset);
  const Type* type = evidence.site != nullptr ? names.type(evidence.site->type) : nullptr;
  if (type == nullptr || type->size == 0) return {};
  const TypeId id = evidence.site->type;
  if (is_open_ended(names, *type)) {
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
  const std::vector<TypeLevel> object = descend_object(names, evidence);
  const CodePoint* code = evidence.instruction;
  const bool has_field = code != nullptr && code->data_offset != TypedOffset::kAnywhere;
  const std::vector<TypeLevel> pointed =
      descend(names, code != nullptr ? code->data_type : 0, has_field ? code->data_offset : 0);
  const TypedOffset by_object = fold(object, evidence.offset_is_exact);
  const TypedOffset by_pointer = fold(pointed, has_field);
  if (by_object.type == 0 || by_pointer.type == 0) return by_object.type ? by_object : by_pointer;
  if (!has_members(names.type(by_pointer.type))) return by_object;
  if (!evidence.offset_is_exact) return by_pointer;
  // The object says more if the pointer's type is a part of it. If it is not, the program has
  // put something else there, as in an arena or a union.
  const auto found = std::ranges::find(object, by_pointer.type, &TypeLevel::id);
  const bool is_library = is_standard_name(names.type(by_pointer.type)->name);
  return found != object.end() || (is_library && has_members(names.type(by_object.type)))
             ? by_object
             : by_pointer;
}

std::string field_label(const Names& names, TypedOffset place) {
  const std::vector<TypeLevel> levels = descend(names, place.type, place.offset);
  if (levels.empty()) return {};
  const std::string& type_name = levels[0].type->name;
  if (place.offset == TypedOffset::kAnywhere) return type_name;
  std::string path;
  bool in_array = false;
  for (const TypeLevel& level : levels) {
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
