#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

bool is_empty_struct(const Type* type) {
  return has_members(type) && type->members.empty() && type->size == 1;
}

void find_member(const Names& names, TypeLevel& level) {
  for (const Member& member : level.type->members) {
    if (member.offset > level.offset) break;
    if (!member_holds(names, *level.type, member, level.offset)) continue;
    const bool is_first = level.member == nullptr;
    if (!is_first && (level.type->kind == Type::Kind::kUnion || level.member->bit_size != 0)) {
      level.is_shared = true;
    } else if (is_first || !is_empty_struct(names.type(member.type))) {
      level.member =
          &member;  // A later one lies in the tail padding of an earlier, or that is empty.
    }
  }
}

}  // namespace

bool member_holds(const Names& names, const Type& owner, const Member& member, uint64_t offset) {
  if (offset < member.offset) return false;
  const uint64_t within = offset - member.offset;
  if (member.bit_size != 0) {
    return within >= member.bit_offset / 8 &&
           within < (uint64_t{member.bit_offset} + member.bit_size + 7) / 8;
  }
  const Type* type = names.type(member.type);
  if (type == nullptr || (member.is_base && is_empty_struct(type))) return false;
  return within < type->size || (&member == &owner.members.back() && is_open_ended(names, owner));
}

bool has_members(const Type* type) {
  return type != nullptr && (type->kind == Type::Kind::kStruct || type->kind == Type::Kind::kUnion);
}

bool is_open_ended(const Names& names, const Type& type) {
  const Type* last = type.members.empty() ? nullptr : names.type(type.members.back().type);
  const Type* element = last != nullptr ? names.type(last->element) : nullptr;
  return type.kind == Type::Kind::kStruct && element != nullptr && last->size <= element->size;
}

TypePath::TypePath(const Names& names, TypeId id, uint64_t offset) {
  while (const Type* type = size_ < levels_.size() ? names.type(id) : nullptr) {
    TypeLevel& level = levels_[size_++] = {id, false, type, offset, nullptr};
    find_member(names, level);
    if (const Type* element = names.type(type->element); element != nullptr && element->size != 0) {
      id = type->element;
      offset %= element->size;
    } else if (level.member != nullptr && !level.is_shared && level.member->bit_size == 0) {
      id = level.member->type;
      offset -= level.member->offset;
    } else {
      break;
    }
  }
}

}  // namespace memprof::naming
