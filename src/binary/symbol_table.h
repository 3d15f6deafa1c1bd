#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/address_range.h"
#include "binary/elf_image.h"
#include "model/names.h"

namespace memprof::binary {

/// The value of the first symbol of that name, even one without a size. It reads the whole table.
std::optional<uint64_t> find_symbol(const ElfImage& image, std::string_view name);

/// The symbols of a binary, one for each address, with its PLT stubs and GOT slots.
class SymbolTable {
 public:
  /// `debug` is the separate debug file, or null. Both must outlive the table.
  SymbolTable(const ElfImage& binary, const ElfImage* debug);

  std::optional<Symbol> symbol_at(Symbol::Kind kind, uint64_t address) const;
  std::optional<AddressRange> range_at(Symbol::Kind kind, uint64_t address) const;
  /// Whether the linker or the compiler made the code at `address` serve several functions, because
  /// their instructions were the same. Their variables and types may differ.
  bool is_folded(uint64_t address) const;
  /// Whether it names the source files of its symbols.
  bool names_files() const { return unit_files_.size() > 1; }

 private:
  struct Name {
    std::string_view text;
    const char* suffix = "";
    uint32_t unit = 0;  ///< Index into `unit_files_`; 0 unless the symbol is private to one.
  };
  using Table = RangeTable<Name>;

  Table& table(Symbol::Kind kind) { return tables_[static_cast<size_t>(kind)]; }
  const Table& table(Symbol::Kind kind) const { return tables_[static_cast<size_t>(kind)]; }
  void add_got_slots(const ElfImage& binary, const Section& relocations);
  void add_plt_stubs(const ElfImage& binary, const Section& stubs);

  std::array<Table, 3> tables_;
  /// By address, the names of the functions that have several.
  std::multimap<uint64_t, std::string_view> function_names_;
  /// The source file of each object file that was linked. The first stands for none.
  std::vector<std::string_view> unit_files_ = {""};
};

}  // namespace memprof::binary
