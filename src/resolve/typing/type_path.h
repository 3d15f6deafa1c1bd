#pragma once

#include <cstdint>
#include <vector>

#include "model/names.h"

namespace memprof::resolve {

/// One level of the way from a type down to a byte of it.
struct TypeLevel {
  TypeId id = 0;
  const Type* type = nullptr;
  uint64_t offset = 0;  ///< Within this type.
  /// The members that hold the byte. The way goes on only if there is just one.
  std::vector<const Member*> members;
};

/// The way from a type down to the byte at `offset`, through members and elements. Empty if the
/// type is unknown. Safe on any Names, however broken.
std::vector<TypeLevel> descend(const Names& names, TypeId id, uint64_t offset);

/// Whether it is a struct or a union.
bool has_members(const Type* type);
/// Whether it ends with an array of at most one element, which may run past its size.
bool is_open_ended(const Names& names, const Type& type);

}  // namespace memprof::resolve
