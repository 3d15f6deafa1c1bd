#pragma once

#include <deque>
#include <functional>
#include <string_view>

#include "base/hash.h"
#include "binary/dwarf_index.h"
#include "model/names.h"

namespace memprof::binary {

/// Finds what may be in any unit: globals, and the definitions of types that are only declared.
/// It searches the units that samples hit first, and gives up after a fixed amount of the rest.
class Catalog {
 public:
  explicit Catalog(DwarfIndex& index) : index_(index) {}

  /// The variable that is defined at the symbol's start, or else is declared with its name.
  Die variable(const Symbol& symbol);
  /// A declaration of the variable with this qualified name, in a unit that samples hit.
  Die declared_variable(std::string_view name);
  /// None if there is no definition, or if the units that have been searched disagree about it.
  Die definition(const Die& declaration);
  /// The Go type whose descriptor is at that address, which is `offset` among the descriptors.
  Die go_type(uint64_t address, uint64_t offset);

 private:
  using DiesByName = HashMap<std::string_view, std::vector<Die>>;

  using Place = std::pair<Symbol::Kind, uint64_t>;

  /// What one unit has.
  struct Findings {
    std::vector<std::pair<Place, Die>> defined;
    std::vector<Die> declared;
    std::vector<Die> records;
    std::vector<std::pair<uint64_t, Die>> go_types;

    void scan(const Die& scope, bool is_standard, int depth);
    void add_variable(const Die& variable);
  };

  /// A private type, which is in an anonymous namespace, is looked for only in its own unit.
  Die find_definition(const Die& declaration, bool is_private);
  Die search(const std::function<Die()>& look);
  void scan_hit_units();
  bool scan_more_units();
  void scan_units(std::vector<size_t> units);

  DwarfIndex& index_;
  HashSet<size_t> scanned_;
  size_t next_hit_unit_ = 0;
  size_t next_unit_ = 0;
  uint64_t bytes_scanned_ = 0;
  HashMap<Place, std::vector<Die>> variables_;
  DiesByName declared_variables_;
  DiesByName records_;
  HashMap<uint64_t, Die> go_types_;
  HashMap<std::string_view, Die> definitions_;  ///< By qualified name.
};

}  // namespace memprof::binary
