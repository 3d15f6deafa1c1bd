#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/address_range.h"
#include "binary/function_facts.h"
#include "model/names.h"

namespace memprof::binary {

/// What a binary's DWARF says. It reads only the units that it is asked about.
class DebugInfo {
 public:
  explicit DebugInfo(std::unique_ptr<DwarfIndex> index);
  ~DebugInfo();

  /// The inlined calls at `address`, innermost first, ending with the function itself. Empty if
  /// no unit covers it. Assembly has lines, but may have no function name.
  std::vector<Frame> frames_at(uint64_t address);
  /// The addresses within a function at which the line may change, in order, from its start.
  std::vector<uint64_t> line_starts(AddressRange function);
  /// The path of the source file that defines a function or a variable; empty if it is unknown.
  std::string file_of(const Symbol& symbol);
  /// Reads the units that cover these addresses side by side, up to about `most_bytes` of them.
  void read_ahead(std::span<const uint64_t> addresses, uint64_t most_bytes);
  /// Why the code there has no lines or no types, if that is so.
  std::optional<MissingNames> missing_at(uint64_t address) const;
  /// The size of the units that have been read.
  uint64_t bytes_read() const;
  /// While this is off, nothing is known about code in units that have not been read.
  void allow_new_units(bool allowed);

  /// The types that have been read, which every TypeId here refers to. Any method that is not
  /// const may add to them, and so ends the life of pointers to them.
  const Names& types() const;
  TypeId add_type(Type type);
  /// 0 unless `pointer` points to data of a known type.
  TypeId pointee(TypeId pointer);
  /// For the control bytes of a Rust hash table, the type of its entries. Otherwise 0.
  TypeId entries_below(TypeId control) const;

  /// The type of a global or a thread-local.
  TypeId type_of(const Symbol& symbol);
  /// The type with which this binary declares another's global.
  TypeId declared_type(std::string_view name);
  FunctionFacts function_facts(uint64_t address);
  std::vector<Declaration> declarations_at(uint64_t address);
  /// About a call of the function at `address`.
  CallFacts call_facts(uint64_t address);
  /// What the result of a CallFacts::go_helper points to, given the address of the descriptor that
  /// it is passed, and that of the first descriptor.
  TypeId go_result(std::string_view helper, uint64_t descriptor, uint64_t first);
  /// T, if the code at `address` is within a standard allocator's `T* allocate(n)`.
  TypeId allocator_type(uint64_t address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::binary
