#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "binary/address_range.h"
#include "model/names.h"

namespace memprof::naming {

/// Symbols that come as lines of text, at their run-time addresses.
class SymbolList {
 public:
  SymbolList() = default;
  /// /proc/kallsyms. It has no sizes, so each symbol runs up to the next.
  static SymbolList from_kallsyms(std::string_view text);
  /// A JIT compiler's perf-PID.map. Where lines overlap, the later one holds.
  static SymbolList from_perf_map(std::string_view text);

  std::optional<Symbol> symbol_at(Symbol::Kind kind, uint64_t address) const;

 private:
  binary::RangeTable<std::pair<Symbol::Kind, std::string>> table_;
};

}  // namespace memprof::naming
