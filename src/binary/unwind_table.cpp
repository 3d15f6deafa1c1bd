#include "binary/unwind_table.h"

#include <ranges>

#include "base/cursor.h"

namespace memprof::binary {

// .eh_frame_hdr ends with a sorted table of (function, FDE) pairs. Every linker writes those, and
// the FDE's own start and length, as 4-byte offsets.
UnwindTable::UnwindTable(const ElfImage& binary) : binary_(binary) {
  constexpr size_t kHeaderBytes = 12;
  const GElf_Phdr* segment = binary.program_header(PT_GNU_EH_FRAME);
  if (segment == nullptr) return;
  base_ = segment->p_vaddr;
  const std::string_view bytes = binary.loaded_bytes(base_, segment->p_filesz);
  if (bytes.size() < kHeaderBytes || !bytes.starts_with("\x01\x1b\x03\x3b")) return;
  pairs_ = bytes.substr(kHeaderBytes);
  count_ = static_cast<uint32_t>(
      std::min<uint64_t>(Cursor(bytes.substr(8)).read<uint32_t>(), pairs_.size() / sizeof(Pair)));
}

UnwindTable::Pair UnwindTable::pair_at(uint32_t index) const {
  return Cursor(pairs_.substr(index * sizeof(Pair))).read<Pair>();
}

uint32_t UnwindTable::first_after(uint64_t address) const {
  const auto indices = std::views::iota(0U, count_);
  const auto after = std::ranges::partition_point(
      indices, [&](uint32_t index) { return base_ + pair_at(index)[0] <= address; });
  return static_cast<uint32_t>(after - indices.begin());
}

uint64_t UnwindTable::next_start(uint64_t address) const {
  const uint32_t after = first_after(address);
  return after < count_ ? base_ + pair_at(after)[0] : UINT64_MAX;
}

std::optional<AddressRange> UnwindTable::function_at(uint64_t address) const {
  const uint32_t after = first_after(address);
  if (after == 0) return std::nullopt;
  const auto [function, fde] = pair_at(after - 1);
  const uint64_t bounds_address = base_ + fde + 8;
  const std::string_view bounds = binary_.loaded_bytes(bounds_address, sizeof(Pair));
  if (bounds.size() < sizeof(Pair)) return std::nullopt;
  const auto [start, length] = Cursor(bounds).read<Pair>();
  const AddressRange range{base_ + function, base_ + function + static_cast<uint32_t>(length)};
  if (bounds_address + start != range.start || !range.contains(address)) return std::nullopt;
  return range;
}

}  // namespace memprof::binary
