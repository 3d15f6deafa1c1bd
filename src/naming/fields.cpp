#include "naming/fields.h"

#include <algorithm>

#include "naming/typing/type_path.h"
#include "naming/user_code.h"

namespace memprof::naming {
namespace {

bool is_sequence(const Type& type) {
  return type.kind == Type::Kind::kArray || type.name.starts_with("std::array<") ||
         type.name.starts_with("std::__1::array<");
}

/// The C library's types, such as pthread_mutex_t, are known by their members' reserved names.
bool is_library_type(const Type& type) {
  const auto is_reserved = [](const Member& member) { return member.name.starts_with("__"); };
  return is_standard_name(type.name) ||
         (!type.members.empty() && std::ranges::all_of(type.members, is_reserved));
}

/// The level to report: the user's outermost struct, past arrays and the nodes of containers.
const TypeLevel* subject_of(const TypePath& path) {
  const TypeLevel* users = std::ranges::find_if(path, [](const TypeLevel& level) {
    return has_members(level.type) && !is_library_type(*level.type);
  });
  if (users != path.end()) return users;
  return std::find_if(path.begin(), path.end() - 1,
                      [](const TypeLevel& level) { return !is_sequence(*level.type); });
}

TypedOffset fold(const TypePath& path, bool offset_is_exact) {
  if (path.empty()) return {};
  const TypeLevel* subject = subject_of(path);
  if (!has_members(subject->type)) return {subject->id, 0};
  uint64_t offset = path.back().offset;
  for (const TypeLevel* level = subject; level != &path.back(); ++level) {
    if (level->member != nullptr) offset += level->member->offset;
  }
  const uint8_t bytes = std::max<uint8_t>(path.back().bytes, 1);
  const uint32_t limit = bytes == 1 ? TypedOffset::kOffsetLimit : TypedOffset::kWideOffsetLimit;
  if (!offset_is_exact || offset >= limit) return {subject->id, TypedOffset::kAnywhere};
  return {subject->id, static_cast<uint32_t>(offset), bytes};
}

/// The way down through the global or the block that holds the address.
TypePath path_in_object(const Names& names, const DataEvidence& evidence) {
  if (evidence.symbol != nullptr)
    return {names, evidence.symbol->type, evidence.offset, evidence.width};
  const TypeId id = evidence.site != nullptr ? evidence.site->type : 0;
  const Type* type = names.type(id);
  if (type == nullptr || is_open_ended(names, *type))
    return {names, id, evidence.offset, evidence.width};
  // Any other size means a header or a tail, at a place that the type does not tell.
  if (type->size == 0 || evidence.block_size % type->size != 0) return {names, 0, 0};
  return {names, id, evidence.offset % type->size, evidence.width};
}

/// Where the instruction's pointer leads. Of two accesses, the sample must say which it was.
TypedOffset place_by_instruction(const DataEvidence& evidence) {
  const CodePoint* code = evidence.instruction;
  if (code == nullptr) return {};
  if (code->second_operation != Operation{}) {
    if (evidence.operation == code->second_operation) return {code->second_type, 0};
    if (evidence.operation != Operation::kLoad && evidence.operation != Operation::kStore)
      return {};
  }
  return {code->data_type, static_cast<uint32_t>(code->data_offset)};
}

std::string alternatives(const Names& names, const TypeLevel& level) {
  const size_t most_shown = level.bytes != 0 ? 16 : 4;
  std::string text;
  size_t count = 0;
  for (const Member& member : level.type->members) {
    if (!level.touches(names, member)) continue;
    if (++count > most_shown) return text + "|...}";
    text += (count == 1 ? "{" : "|") + (member.name.empty() ? "..." : member.name);
  }
  return text + "}";
}

/// A library's private member means nothing to the user of a struct around it. In a report on the
/// library's type itself it does, unless it merely wraps all of it.
bool is_plumbing(const Names& names, const TypeLevel& level, const Type& whole, bool is_nested) {
  const std::string& name = level.member->name;
  if (!is_library_type(*level.type) || !(name.starts_with('_') || level.is_shared)) return false;
  const Type* inner = names.type(level.member->type);
  if (level.is_shared || (inner != nullptr && inner->size == whole.size)) return true;
  return is_nested && !is_library_type(whole);
}

}  // namespace

TypedOffset locate_field(const Names& names, const DataEvidence& evidence) {
  const TypePath object = path_in_object(names, evidence);
  const TypedOffset by_object = fold(object, evidence.offset_is_exact);
  const TypedOffset target = place_by_instruction(evidence);
  if (target.type == 0) return by_object;
  const bool has_field = target.offset != TypedOffset::kAnywhere;
  const TypedOffset by_pointer =
      fold({names, target.type, has_field ? target.offset : 0, evidence.width}, has_field);
  if (by_object.type == 0) return by_pointer;

  const Type* pointed = names.type(by_pointer.type);
  const Type& stored = *names.type(by_object.type);
  if (!has_members(pointed)) return stored.size == 1 && pointed != nullptr ? by_pointer : by_object;
  // The object says more if the pointer's type is a part of it. If it is not, the program has put
  // something else there, as in an arena or a union.
  const bool is_part = std::ranges::any_of(
      object, [&](const TypeLevel& level) { return level.type->name == pointed->name; });
  const bool is_node = is_library_type(*pointed) && has_members(&stored);
  return evidence.offset_is_exact && (is_part || is_node) ? by_object : by_pointer;
}

std::string field_label(const Names& names, TypedOffset place) {
  const Type* type = names.type(place.type);
  if (type == nullptr) return {};
  const std::string path = member_path(names, place);
  return path.empty() ? type->name : type->name + "::" + path;
}

std::string member_path(const Names& names, TypedOffset place) {
  if (place.offset == TypedOffset::kAnywhere) return {};
  const TypePath levels(names, place.type, place.offset, place.bytes);
  std::string path;
  bool in_array = false;
  for (const TypeLevel& level : levels) {
    in_array |= level.type->kind == Type::Kind::kArray;
    if (level.member == nullptr) continue;
    if (is_plumbing(names, level, *levels[0].type, !path.empty())) continue;
    const std::string name = level.is_shared ? alternatives(names, level) : level.member->name;
    if (name.empty()) continue;
    if (!path.empty()) path += in_array ? "[]." : ".";
    path += name;
    in_array = false;
  }
  return path;
}

}  // namespace memprof::naming
