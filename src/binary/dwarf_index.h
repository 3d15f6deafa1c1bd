#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/die.h"
#include "binary/line_table.h"
#include "binary/live_code.h"

namespace memprof::binary {

/// Finds entries by address, and their parents. It reads the root of every unit, and below that
/// only the scopes that a question leads through.
class DwarfIndex {
 public:
  /// Null if `main` has no readable DWARF. `alt` is dwz's shared file, or null.
  static std::unique_ptr<DwarfIndex> open(Elf* main, Elf* alt, FunctionFinder functions);

  const std::vector<Die>& units() const { return units_; }
  /// The units in which a function has been looked for, in that order.
  const std::vector<Die>& units_read() const { return units_read_; }
  Die unit_at(uint64_t address) const;
  /// The function at `address`, then the blocks and inlined calls within it, outermost first.
  std::vector<Die> scopes_at(uint64_t address);

  /// The rows of the line table from `address`, in the unit that covers it, to its sequence's end.
  std::span<const LineTable::Row> lines_from(const Die& unit, uint64_t address);

  const std::vector<Die>& children(const Die& parent);
  /// The entries around this one, from its unit inwards.
  std::vector<Die> ancestors(const Die& die);
  /// The name of a type, variable or function, with its namespaces and classes.
  const std::string& qualified_name(const Die& die, int depth = 0);

  /// The size of the units whose functions have been listed: a measure of the work done.
  uint64_t bytes_read() const { return bytes_read_; }
  /// While this is off, an address in a unit that has not been read is in no unit.
  void allow_new_units(bool allowed) { may_read_units_ = allowed; }

 private:
  using Handle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

  /// The code directly within an entry.
  struct Scopes {
    RangeTable<Die> table;
    bool is_thorough = false;
  };

  DwarfIndex(Handle alt, Handle main) : alt_(std::move(alt)), main_(std::move(main)) {}
  void list_units();
  Die function_at(const Die& unit, uint64_t address);
  Die block_at(const Die& scope, uint64_t address);

  Handle alt_;
  Handle main_;
  FunctionFinder functions_;
  std::vector<Die> units_;
  std::vector<Die> units_read_;
  RangeTable<Die> unit_ranges_;
  uint64_t bytes_read_ = 0;
  bool may_read_units_ = true;
  // These are by Die::key, and references to their values stay valid.
  std::unordered_map<uintptr_t, Scopes> scopes_;
  std::unordered_map<uintptr_t, std::vector<Die>> children_;
  std::unordered_map<uintptr_t, std::string> names_;
  std::unordered_map<uintptr_t, LineTable> lines_;
};

}  // namespace memprof::binary
