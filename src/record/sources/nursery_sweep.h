#pragma once

#include <cstdint>
#include <vector>

#include "agent/wire/nursery.h"

namespace memprof::record {

/// Marks the blocks in a nursery as seen, and takes out those that an earlier sweep has marked.
/// Returns their events. `ticks` was read before the call, so it is within each one's lifetime.
inline std::vector<uint64_t> sweep(wire::Nursery& nursery, uint64_t sequence, uint64_t ticks) {
  std::vector<uint64_t> words;
  for (std::atomic<uint64_t>& slot : nursery.slots) {
    uint64_t entry = slot.load(std::memory_order_relaxed);
    if (entry == 0) [[likely]] {
      continue;
    }
    const bool is_old = (entry & wire::Nursery::kSeen) != 0;
    if (slot.compare_exchange_strong(entry, is_old ? 0 : entry | wire::Nursery::kSeen) && is_old) {
      words.insert(words.end(),
                   {wire::stamp(ticks, wire::HeapEvent::kSurvive), nursery.address_of(slot, entry),
                    wire::Nursery::extent_of(entry), sequence});
    }
  }
  return words;
}

}  // namespace memprof::record
