#include "binary/virtual_bases.h"

#include <algorithm>

namespace memprof::binary {
namespace {

/// Bounds what a malformed file can multiply out of its bases.
constexpr size_t kMostVirtualBases = 64;

uint64_t aligned_up(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace

/// A class that is only declared is taken to fill its room.
ClassShape ClassShapes::shape_of(TypeId id) const {
  if (const auto found = shapes_.find(id); found != shapes_.end()) return found->second;
  const Type& type = *names_.type(id);
  return {.is_partly_unknown = true,
          .own_bytes = type.size,
          .own_alignment = std::max(type.alignment, 1U)};
}

/// By name, since each unit has its own copy of a type.
bool ClassShapes::is_among(std::span<const TypeId> types, TypeId id) const {
  return std::ranges::any_of(
      types, [&](TypeId other) { return names_.type(other)->name == names_.type(id)->name; });
}

ClassShape ClassShapes::describe(const Type& record, std::span<const DirectBase> bases) const {
  ClassShape shape;
  for (const Member& member : record.members) {
    const Type& type = *names_.type(member.type);
    const ClassShape part = member.is_base ? shape_of(member.type)
                                           : ClassShape{.has_vtable = member.name == "_vptr",
                                                        .own_bytes = type.size,
                                                        .own_alignment = type.alignment};
    const uint64_t bytes =
        member.bit_size != 0 ? (member.bit_offset + member.bit_size + 7) / 8 : part.own_bytes;
    shape.has_vtable = shape.has_vtable || part.has_vtable;
    shape.own_bytes = std::max(shape.own_bytes, member.offset + bytes);
    const bool may_be_pod = member.is_base && !part.has_vtable && bytes != 0;
    shape.padded_bytes =
        std::max(shape.padded_bytes, member.offset + (may_be_pod ? type.size : bytes));
    shape.own_alignment = std::max({shape.own_alignment, part.own_alignment, member.alignment});
  }
  const auto add_once = [&](std::vector<TypeId>& types, TypeId id) {
    if (types.size() < kMostVirtualBases && !is_among(types, id)) types.push_back(id);
  };
  bool has_primary_base = false;
  for (const DirectBase& base : bases) {
    const ClassShape inherited = shape_of(base.type);
    has_primary_base = has_primary_base || (!base.is_virtual && inherited.has_vtable);
    shape.is_partly_unknown = shape.is_partly_unknown || inherited.is_partly_unknown;
    if (base.is_virtual) add_once(shape.virtual_bases, base.type);
    for (const TypeId id : inherited.virtual_bases) add_once(shape.virtual_bases, id);
    for (const TypeId id : inherited.sharing) add_once(shape.sharing, id);
  }
  if (shape.virtual_bases.empty()) {
    shape.own_alignment = std::max(shape.own_alignment, record.alignment);
    return shape;
  }
  if (!has_primary_base) choose_primary_base(shape);
  shape.has_vtable = true;
  shape.own_bytes = std::max<uint64_t>(shape.own_bytes, sizeof(void*));
  shape.own_alignment = std::max<uint32_t>(shape.own_alignment, alignof(void*));
  return shape;
}

/// The first virtual base that holds only a vtable pointer, and that no other class has taken as
/// its primary base, shares this class's pointer.
void ClassShapes::choose_primary_base(ClassShape& shape) const {
  const auto primary = std::ranges::find_if(shape.virtual_bases, [&](TypeId id) {
    const ClassShape base = shape_of(id);
    return base.has_vtable && base.own_bytes == sizeof(void*) && !is_among(shape.sharing, id);
  });
  if (primary != shape.virtual_bases.end()) shape.sharing.push_back(*primary);
}

std::vector<Member> ClassShapes::place(const Type& record, const ClassShape& shape,
                                       bool reuses_padding) const {
  std::vector<Member> members;
  uint64_t end = std::max(shape.own_bytes, reuses_padding ? 0 : shape.padded_bytes);
  uint32_t alignment = std::max(shape.own_alignment, record.alignment);
  for (const TypeId id : shape.virtual_bases) {
    const ClassShape base = shape_of(id);
    const Type& type = *names_.type(id);
    if (type.alignment == 0) return {};  // It is only declared.
    if (base.own_bytes == 0 || is_among(shape.sharing, id)) continue;
    members.push_back({.type = id, .offset = aligned_up(end, base.own_alignment), .is_base = true});
    end = members.back().offset + (reuses_padding || base.has_vtable ? base.own_bytes : type.size);
    alignment = std::max(alignment, base.own_alignment);
  }
  return aligned_up(end, alignment) == record.size ? members : std::vector<Member>();
}

// What follows a base may use its tail padding unless it is a POD, and DWARF does not say which.
std::vector<Member> ClassShapes::place_virtual_bases(const Type& record,
                                                     const ClassShape& shape) const {
  std::vector<Member> tight = place(record, shape, true);
  std::vector<Member> padded = place(record, shape, false);
  if (tight.empty()) return padded;
  return padded.empty() || padded == tight ? tight : std::vector<Member>();
}

}  // namespace memprof::binary
