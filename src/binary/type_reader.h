#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "binary/catalog.h"
#include "binary/virtual_bases.h"
#include "model/names.h"

namespace memprof::binary {

/// Turns DWARF's types into the model's. A type comes with all that it holds by value; what a
/// pointer points to is read when it is asked for. Each unit's copy of a type has its own id.
class TypeReader {
 public:
  TypeReader(DwarfIndex& index, Catalog& catalog) : index_(index), catalog_(catalog) {}

  /// Only its types are filled. References into it last until the next type is read.
  const Names& names() const { return names_; }

  /// 0 for void and for functions. A struct without a name takes `alias`.
  TypeId read(const Die& type, const std::string& alias = {}, int depth = 0);
  TypeId pointer_to(const Die& type);
  TypeId pointee(TypeId pointer);
  /// For the control bytes of a Rust hash table, the type of its entries. Otherwise 0.
  TypeId entries_below(TypeId control) const;
  TypeId add(Type type);

 private:
  struct Pointee {
    Die type;
    bool is_table = false;  ///< The pointer is to control bytes, and `type` is of the entries.
  };

  TypeId read_new(const Die& type, const std::string& alias, int depth);
  TypeId read_scalar(const Die& type, const std::string& alias, int depth);
  TypeId read_typedef(const Die& type, int depth);
  TypeId read_array(const Die& type, const std::string& alias, int depth);
  TypeId read_record(const Die& type, const std::string& alias, int depth);
  std::optional<Member> read_member(const Die& die, int depth);
  void apply_rust_rules(const Die& type, Type& record, int depth);
  /// A copy of a pointer, or of a struct around one, that points to `target`. 0 for anything else.
  TypeId retargeted(TypeId id, const Pointee& target, int depth);
  bool retarget_member(Type& record, const Pointee& target, int depth);
  TypeId add_class(Type record, std::span<const DirectBase> bases);
  void size_opaque_members(Type& record);
  std::string spell(const Die& type, int depth);
  std::string record_name(const Die& type, const std::string& alias);

  DwarfIndex& index_;
  Catalog& catalog_;
  Names names_;
  ClassShapes shapes_ = ClassShapes(names_);
  HashMap<uintptr_t, TypeId> by_die_;
  HashMap<uintptr_t, TypeId> pointers_by_die_;
  HashMap<TypeId, Pointee> pointees_;
  HashMap<TypeId, TypeId> controls_;  ///< By the type of the entries.
  HashMap<TypeId, TypeId> entries_;   ///< The reverse.
};

}  // namespace memprof::binary
