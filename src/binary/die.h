#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/address_range.h"

namespace memprof::binary {

/// Real programs stay far below this depth of scopes or types; a malformed file may have cycles.
inline constexpr int kMaxDieDepth = 128;

/// Whether it is what a linker writes for the start of a section that it dropped.
constexpr bool is_tombstone(uint64_t address) {
  return address <= 1 || address >= UINT64_MAX - 1;
}

/// A DWARF entry, or none: every question about none has an empty answer. Attributes are also
/// looked for in the entry's abstract origin and specification, unless a method says "own".
class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& die) : die_(die) {}

  explicit operator bool() const { return die_.addr != nullptr; }
  /// Unique among all files, and rising in the order of a unit's entries.
  uintptr_t key() const { return reinterpret_cast<uintptr_t>(die_.addr); }
  Dwarf_Die* raw() const { return &die_; }

  int tag() const { return *this ? dwarf_tag(&die_) : DW_TAG_invalid; }
  bool is_record() const;
  bool has_own(unsigned name) const { return *this && dwarf_hasattr(&die_, name) != 0; }
  std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  std::optional<uint64_t> number(unsigned name) const;
  std::string_view text(unsigned name) const;
  Die reference(unsigned name) const;
  std::string_view name() const { return text(DW_AT_name); }
  Die type() const { return reference(DW_AT_type); }

  /// The entry that stands in its proper scope, of which this may be a definition or an instance.
  Die declaration() const;
  Die unit() const;
  uint64_t unit_bytes() const;
  std::vector<Die> children() const;
  /// Its code, without the ranges that are empty or start at a linker's tombstone.
  std::vector<AddressRange> ranges() const;
  std::vector<AddressRange> stated_ranges() const;

 private:
  mutable Dwarf_Die die_ = {};  // libdw caches the abbreviation in it.
};

}  // namespace memprof::binary
