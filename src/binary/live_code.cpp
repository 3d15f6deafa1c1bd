#include "binary/live_code.h"

#include <algorithm>

namespace memprof::binary {

LiveCode::LiveCode(std::span<const AddressRange> unit_ranges, const FunctionFinder& functions)
    : functions_(&functions) {
  if (std::ranges::none_of(unit_ranges, is_tombstone, &AddressRange::start)) return;
  // No dropped section is longer than all of the unit's code with its padding.
  constexpr uint64_t kMostPadding = 64;
  for (const AddressRange& range : unit_ranges) doubt_below_ += range.size() + kMostPadding;
}

bool LiveCode::operator()(AddressRange range) const {
  if (is_tombstone(range.start) || range.start >= range.end) return false;
  if (range.start >= doubt_below_) return true;
  const auto first = (*functions_)(range.start);
  const auto last = (*functions_)(range.end - 1);
  return first && first->start == range.start && (!last || last->end == range.end);
}

}  // namespace memprof::binary
