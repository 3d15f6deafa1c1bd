#pragma once

// A linker that drops code (--gc-sections, or a second copy of an inline function) keeps its debug
// information, and relocates it as if the dropped section lay at address 0. GNU ld, lld and mold
// put 0 or 1 in place of each address, but offsets from that address still count up from there.
// gold adds each offset itself. A position-independent binary has its own code at such low
// addresses, so the two can be told apart only by whether a range fits the binary's functions.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "binary/address_range.h"
#include "binary/die.h"

namespace memprof::binary {

/// The function around an address, by the symbol table or the unwind table.
using FunctionFinder = std::function<std::optional<AddressRange>(uint64_t address)>;

/// Tells the ranges of whole functions in one unit from those that the linker dropped.
class LiveCode {
 public:
  /// `functions` must outlive it.
  LiveCode(std::span<const AddressRange> unit_ranges, const FunctionFinder& functions);

  bool operator()(AddressRange range) const;

 private:
  const FunctionFinder* functions_;
  uint64_t doubt_below_ = 0;  ///< No dropped code can seem to start at or past this.
};

}  // namespace memprof::binary
