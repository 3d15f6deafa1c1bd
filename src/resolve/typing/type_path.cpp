#include "resolve/typing/type_path.h"

#include <algorithm>
#include <tuple>

namespace memprof::resolve {
namespace {

constexpr size_t kMaxNesting = 64;

bool member_holds(const Names& names, const Type& owner, const Member& member, uint64_t offset) {
  if (offset < member.offset) return false;
  const uint64_t within = offset - member.offset;
  if (member.bit_size != 0) {
    return within >= member.bit_offset / 8 &&
           within < (uint64_t{member.bit_offset} + member.bit_size + 7) / 8;
  }
  const Type* type = names.type(member.type);
  if (type == nullptr || (member.is_base && type->members.empty())) return false;
  return within < type->size || (&member == &owner.members.back() && is_open_ended(names, owner));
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

}  // namespace

bool has_members(const Type* type) {
  return type != nullptr && (type->kind == Type::Kind::kStruct || type->kind == Type::Kind::kUnion);
}

bool is_open_ended(const Names& names, const Type& type) {
  const Type* last = type.members.empty() ? nullptr : names.type(type.members.back().type);
  const Type* element = last != nullptr ? names.type(last->element) : nullptr;
  return type.kind == Type::Kind::kStruct && element != nullptr && last->size <= element->size;
}

std::vector<TypeLevel> descend(const Names& names, TypeId id, uint64_t offset) {
  std::vector<TypeLevel> levels;
  while (const Type* type = levels.size() < kMaxNesting ? names.type(id) : nullptr) {
    const TypeLevel& level =
        levels.emplace_back(id, type, offset, members_at(names, *type, offset));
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

}  // namespace memprof::resolve
