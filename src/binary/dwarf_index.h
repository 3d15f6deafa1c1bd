#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/die.h"
#include "binary/line_table.h"
#include "binary/live_code.h"
#include "binary/split_units.h"
#include "model/names.h"

namespace memprof::binary {

/// Finds entries by address, and their parents. It reads the root of every unit, and below that
/// only the scopes that a question leads through.
class DwarfIndex {
 public:
  /// `shared` is dwz's file, or null.
  DwarfIndex(std::unique_ptr<DwarfFile> main, std::unique_ptr<DwarfFile> shared, FilePlace binary,
             FunctionFinder functions);

  size_t unit_count() const { return units_.size(); }
  /// The entries of a unit, which may be in a .dwo file. Threads may ask at once for different
  /// units.
  Die contents_of(size_t unit);
  /// The numbers of the units in which a function has been looked for, in that order.
  const std::vector<size_t>& units_read() const { return units_read_; }
  /// Reads the units that cover these addresses side by side, which is quicker than one by one as
  /// questions come. It stops after about `most_bytes`.
  void read_ahead(std::span<const uint64_t> addresses, uint64_t most_bytes);

  Die unit_at(uint64_t address) const;
  /// Why the code there has no lines or no types, if that is so.
  std::optional<MissingNames> missing_at(uint64_t address) const;
  /// The function at `address`, then the blocks and inlined calls within it, outermost first.
  std::vector<Die> scopes_at(uint64_t address);
  /// The line table of the unit that holds an entry.
  const LineTable& lines_of(const Die& die);
  /// The folder in which that unit was compiled.
  std::string_view folder_of(const Die& die);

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
  struct Unit {
    Die root;
    std::optional<SplitUnit> split;
    std::optional<LineTable> lines;
    RangeTable<Die> functions;
    /// The children of its root and its namespaces, until they go to `children_`.
    std::vector<std::pair<Die, std::vector<Die>>> outline;
    bool is_read = false;
    bool is_thorough = false;  ///< Whether `functions` has those within other functions too.
    bool has_types = false;
  };

  void list_units();
  Unit& unit_of(const Die& die);
  void list_functions(Unit& unit, const Die& scope, const LiveCode& is_live, int depth);
  void list_functions(size_t number);
  const LineTable& lines_of(Unit& unit);
  void read_units(std::span<const size_t> numbers);
  /// Keeps a large file from staying in memory as more and more of it is touched.
  void count_work(uint64_t bytes);
  Die function_at(size_t number, uint64_t address);
  Die block_at(const Die& scope, uint64_t address);

  std::unique_ptr<DwarfFile> shared_;
  std::unique_ptr<DwarfFile> main_;
  SplitUnits split_units_;
  FunctionFinder functions_;
  std::vector<Unit> units_;
  Unit no_unit_;
  std::vector<size_t> units_read_;
  RangeTable<size_t> unit_ranges_;
  std::mutex numbers_mutex_;
  HashMap<const Dwarf_CU*, size_t> unit_numbers_;  ///< Of split units too, once they are open.
  uint64_t bytes_read_ = 0;
  uint64_t bytes_touched_ = 0;  ///< About so many, since pages were last released.
  bool may_read_units_ = true;
  // These are by Die::key, and references to their values stay valid.
  std::unordered_map<uintptr_t, RangeTable<Die>> blocks_;
  std::unordered_map<uintptr_t, std::vector<Die>> children_;
  std::unordered_map<uintptr_t, std::string> names_;
};

}  // namespace memprof::binary
