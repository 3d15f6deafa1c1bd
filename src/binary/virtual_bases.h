#pragma once

// DWARF gives a virtual base no offset, only an expression that reads it from a live object. In a
// complete object the offset is fixed, though, by the Itanium C++ ABI (section 2.4, "Non-POD Class
// Types"): each virtual base follows the rest of the class, once, in the order of a depth-first
// walk of the bases. One that holds only a vtable pointer may share the place of another's instead.
//
//   struct Both : Left, Right { long own; }     | Left | Right | own | Shared |
//
// As a base of Both, Left takes only its own part of `sizeof(Left)`, without its Shared.

#include <cstdint>
#include <span>
#include <vector>

#include "base/hash.h"
#include "model/names.h"

namespace memprof::binary {

struct DirectBase {
  TypeId type = 0;
  bool is_virtual = false;
};

/// What a class contributes to the layout of those that derive from it.
struct ClassShape {
  bool has_vtable = false;
  bool is_partly_unknown = false;  ///< It or a base is only declared, and may have virtual bases.
  uint64_t own_bytes = 0;     ///< Up to the end of its last member that is not in a virtual base.
  uint64_t padded_bytes = 0;  ///< The same, if the bases that may be PODs keep their tail padding.
  uint32_t own_alignment = 1;
  std::vector<TypeId> virtual_bases;  ///< Direct and indirect, in order.
  std::vector<TypeId> sharing;        ///< Those of them that take no room of their own.
};

class ClassShapes {
 public:
  explicit ClassShapes(const Names& names) : names_(names) {}

  /// `record` has all its members but the virtual bases. `bases` come as they were declared.
  ClassShape describe(const Type& record, std::span<const DirectBase> bases) const;
  void add(TypeId id, ClassShape shape) { shapes_[id] = std::move(shape); }

  /// A member for each virtual base that takes room. Empty unless the record's size bears out one
  /// placing of them, and only one.
  std::vector<Member> place_virtual_bases(const Type& record, const ClassShape& shape) const;

 private:
  ClassShape shape_of(TypeId id) const;
  bool is_among(std::span<const TypeId> types, TypeId id) const;
  void choose_primary_base(ClassShape& shape) const;
  std::vector<Member> place(const Type& record, const ClassShape& shape, bool reuses_padding) const;

  const Names& names_;
  HashMap<TypeId, ClassShape> shapes_;
};

}  // namespace memprof::binary
