#pragma once

#include <array>
#include <cstdint>

#include "model/names.h"

namespace memprof::naming {

/// One level of the way from a type down to a byte of it.
struct TypeLevel {
  TypeId id;
  bool is_shared;  ///< Several members hold the byte, so the way ends here.
  const Type* type;
  uint64_t offset;       ///< Within this type.
  const Member* member;  ///< The first that holds the byte, or null.
};

/// The way from a type down to the byte at an offset, through members and elements. It is empty if
/// the type is unknown. It allocates nothing, and is safe on any Names, however broken.
class TypePath {
 public:
  TypePath(const Names& names, TypeId id, uint64_t offset);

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
