#pragma once

#include <array>
#include <optional>

#include "binary/address_range.h"
#include "binary/elf_image.h"

namespace memprof::binary {

/// The bounds of functions according to .eh_frame, which stripping leaves in place.
class UnwindTable {
 public:
  explicit UnwindTable(const ElfImage& binary);

  std::optional<AddressRange> function_at(uint64_t address) const;
  /// The start of the first function after `address`, or UINT64_MAX.
  uint64_t next_start(uint64_t address) const;

 private:
  using Pair = std::array<int32_t, 2>;

  Pair pair_at(uint32_t index) const;
  uint32_t first_after(uint64_t address) const;

  const ElfImage& binary_;
  uint64_t base_ = 0;
  std::string_view pairs_;
  uint32_t count_ = 0;
};

}  // namespace memprof::binary
