#include "naming/typing/type_path.h"

#include <algorithm>
#include <span>
#include <vector>

namespace memprof::naming {
namespace {

bool is_empty_struct(const Type* type) {
  return has_members(type) && type->members.empty() && type->size == 1;
}

void find_member(const Names& names, TypeLevel& level) {
  for (const Member& member : level.type->members) {
    if (member.offset > level.offset) break;
    if (!member_holds(names, *level.type, member, level.offset)) continue;
    if (level.member == nullptr) {
      level.member = &member;
    } else if (level.type->kind == Type::Kind::kUnion) {
      level.is_shared = true;
    } else if (!is_empty_struct(names.type(member.type))) {
      // Bit-fields share a byte. Otherwise the earlier member is empty, or this is in its padding.
      level.is_shared = level.member->bit_size != 0;
      if (!level.is_shared) level.member = &member;
    }
  }
}

void find_bit_fields(const Names& names, uint64_t width, TypeLevel& level) {
  constexpr uint64_t kWordBytes = 8;
  if (width == 0 || width > kWordBytes) {
    const Member* first = level.member;
    const Type* word = first != nullptr && first->bit_size != 0 ? names.type(first->type) : nullptr;
    if (word == nullptr) return;
    width = std::min(first->offset + word->size - level.offset, kWordBytes);
  }
  const std::vector<Member>& members = level.type->members;
  const auto nearby = std::ranges::partition_point(
      members, [&](const Member& one) { return one.offset + 2 * kWordBytes <= level.offset; });
  for (const Member& member : std::span(nearby, members.end())) {
    if (member.offset >= level.offset + width) break;
    const uint64_t first_byte = member.offset + member.bit_offset / 8;
    if (member.bit_size == 0 || first_byte <= level.offset || first_byte >= level.offset + width)
      continue;
    level.bytes = static_cast<uint8_t>(width);
    level.is_shared = level.member != nullptr;
    if (!level.is_shared) level.member = &member;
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

bool TypeLevel::touches(const Names& names, const Member& other) const {
  const uint64_t first_byte = other.offset + other.bit_offset / 8;
  return member_holds(names, *type, other, offset) ||
         (other.bit_size != 0 && first_byte > offset && first_byte < offset + bytes);
}

bool has_members(const Type* type) {
  return type != nullptr && (type->kind == Type::Kind::kStruct || type->kind == Type::Kind::kUnion);
}

bool is_open_ended(const Names& names, const Type& type) {
  const Type* last = type.members.empty() ? nullptr : names.type(type.members.back().type);
  const Type* element = last != nullptr ? names.type(last->element) : nullptr;
  return type.kind == Type::Kind::kStruct && element != nullptr && last->size <= element->size;
}

TypePath::TypePath(const Names& names, TypeId id, uint64_t offset, uint64_t width) {
  while (const Type* type = size_ < levels_.size() ? names.type(id) : nullptr) {
    TypeLevel& level = levels_[size_++] = {id, false, 0, type, offset, nullptr};
    find_member(names, level);
    if (width != 1) find_bit_fields(names, width, level);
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
