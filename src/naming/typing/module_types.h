#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "binary/debug_info.h"
#include "binary/elf_file.h"
#include "naming/fields.h"
#include "naming/typing/value.h"

namespace memprof::naming {

/// The questions that following pointers asks about one binary's types. Its ids are those of the
/// binary's DebugInfo.
class ModuleTypes {
 public:
  ModuleTypes(binary::ElfFile& elf, binary::DebugInfo& info) : elf_(elf), info_(info) {}

  binary::ElfFile& elf() const { return elf_; }
  binary::DebugInfo& info() const { return info_; }
  const Type* type(TypeId id) const { return info_.types().type(id); }

  TypeId type_of(const Symbol& symbol);
  /// A type that DWARF does not describe, by its name.
  TypeId made_up(Type::Kind kind, const std::string& name, uint64_t size);

  /// The address of a global or a thread-local as a pointer into its type; anything else as it is.
  FlowValue as_object(const FlowValue& address);
  /// Where a pointer into an object points, without leaving the object unless it is in an array.
  TypedOffset place_of(const FlowValue& pointer);
  /// The pointer that is stored at a place, or anything if that is no pointer.
  FlowValue stored_at(TypedOffset place);
  /// The pointer that a load from `address` gives.
  FlowValue load(const FlowValue& address);

  /// The pointer that a call returns. `first` is what the result's register held before it.
  FlowValue returned_by(const binary::CallFacts& call, const FlowValue& first);

  /// Whether an object of type `inner` starts where `pointer` points.
  bool holds(const FlowValue& pointer, TypeId inner);
  /// What holds for both values, given that a pointer to a struct points to its first member too.
  FlowValue common(const FlowValue& a, const FlowValue& b);

 private:
  struct Global {
    uint64_t start = 0;
    TypeId type = 0;
    TypeId imported = 0;  ///< For a GOT slot, the type of what it points to.
  };

  Global global_at(Symbol::Kind kind, uint64_t address);
  bool same(TypeId a, TypeId b) const;

  binary::ElfFile& elf_;
  binary::DebugInfo& info_;
  std::optional<uint64_t> go_descriptors_;
  HashMap<std::string, TypeId> made_up_;
  HashMap<std::pair<Symbol::Kind, uint64_t>, Global> globals_;
  HashMap<std::pair<TypeId, uint32_t>, FlowValue> stored_;
  HashMap<std::pair<std::pair<TypeId, uint32_t>, TypeId>, bool> holds_;
};

}  // namespace memprof::naming
