#pragma once

// A unit's line table is a list of sequences, one for each run of code that the linker could place
// or drop on its own. libdw sorts the rows of all sequences together, so those of a dropped
// function, which count up from address 0, end up among the rows of live code. This reads the line
// program itself (DWARF 5, section 6.2), and so can leave whole sequences out.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "binary/address_range.h"
#include "binary/die.h"
#include "binary/dwarf_file.h"

namespace memprof::binary {

class LineTable {
 public:
  struct Row {
    uint64_t address = 0;
    uint32_t file = 0;  ///< As in DW_AT_decl_file.
    uint32_t line = 0;
  };

  struct File {
    std::string_view folder;  ///< May be relative to the unit's.
    std::string_view name;
  };

  /// Of a malformed table, it keeps the sequences before the fault.
  LineTable(const Die& unit, const DebugSections& sections,
            const std::function<bool(AddressRange)>& is_live);

  /// The row that covers `address` and the later ones of its sequence; empty if none covers it.
  std::span<const Row> rows_from(uint64_t address) const;
  /// Null if there is none of that number.
  const File* file(uint64_t number) const {
    return number < files_.size() && !files_[number].name.empty() ? &files_[number] : nullptr;
  }

 private:
  std::vector<File> files_;
  RangeTable<std::vector<Row>> sequences_;
};

}  // namespace memprof::binary
