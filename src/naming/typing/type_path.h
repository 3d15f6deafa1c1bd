#pragma once

#include <array>
#include <cstdint>

#include "model/names.h"

namespace memprof::naming {

/// One level of the way from a type down to a byte of it.
struct TypeLevel {
  TypeId id;
  bool is_shared;  ///< Several members hold the byte, so the way ends here.
  /// 0, or the width of an access that reaches bit-fields beyond those that hold its first byte.
  uint8_t bytes;
  const Type* type;
  uint64_t offset;       ///< Within this type.
  const Member* member;  ///< The first that holds the byte, or null.

  /// Whether a member of `type` holds the byte, or is a bit-field within `bytes` of it.
  bool touches(const Names& names, const Member& other) const;
};

/// The way from a type down to the byte at an offset, through members and elements. It is empty if
/// the type is unknown. It allocates nothing, and is safe on any Names, however broken.
class TypePath {
 public:
  /// A compiler reaches a bit-field through the word around it, which may start in any neighbour.
  /// So with the `width` of an access, in bytes, the way also ends at the bit-fields that it
  /// covers. If that is 0, for unknown, an access to a bit-field is taken to run to the end of its
  /// word.
  TypePath(const Names& names, TypeId id, uint64_t offset, uint64_t width = 1);

  const TypeLevel* begin() const { return levels_.data(); }
  const TypeLevel* end() const { return levels_.data() + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const TypeLevel& operator[](size_t index) const { return levels_[index]; }
  const TypeLevel& back() const { return levels_[size_ - 1]; }

 private:
  std::array<TypeLevel, 32> levels_;
  size_t size_ = 0;
};

bool member_holds(const Names& names, const Type& owner, const Member& member, uint64_t offset);
/// Whether it is a struct or a union.
bool has_members(const Type* type);
/// Whether it ends with an array of at most one element, which may run past its size.
bool is_open_ended(const Names& names, const Type& type);

}  // namespace memprof::naming
