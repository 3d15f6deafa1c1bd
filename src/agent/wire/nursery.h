#pragma once

// Where small blocks wait when the agent cannot afford an event for each.
//
// A process's nursery is a table in the shared memory, indexed by address. malloc fills a slot and
// free empties it, from any thread, and neither writes an event. The recorder sweeps the table:
//
//     entry --first sweep--> entry | kSeen --second sweep--> 0, and HeapEvent::kSurvive
//
// So a block that dies young costs two stores, and one that lives on gets its name a little late.
// A free that does not find an unseen entry of its own writes an event, as for any other block.

#include <array>
#include <atomic>
#include <cstdint>

#include "agent/wire/wire.h"

namespace memprof::wire {

/// An entry is `span | kSeen | extent`, where the span is the high bits of the address. The slot's
/// index gives the others.
struct Nursery {
  /// It takes the chunks of one word of Header::claimed, and the first has its state.
  static constexpr size_t kChunks = 64;
  static constexpr unsigned kIndexBits = 17;
  static constexpr unsigned kGrainBits = 3;
  static constexpr unsigned kSizeBits = 12;
  static constexpr uint64_t kSeen = uint64_t{1} << (kSizeBits + kOriginBits);
  static constexpr unsigned kTagShift = kSizeBits + kOriginBits + 1;

  static bool is_small(uint64_t size) { return size >> kSizeBits == 0; }
  static bool can_hold(uint64_t address) { return (address & 0xffff'0000'0000'0007) == 0; }

  static uint64_t entry_of(uint64_t address, uint64_t extent) {
    return address >> kSpanBits << kTagShift | extent;
  }
  static bool is_for(uint64_t entry, uint64_t address) {
    return entry >> kTagShift == address >> kSpanBits && entry != 0;
  }
  static uint64_t extent_of(uint64_t entry) { return entry % kSeen; }

  /// Neighbours have neighbouring slots, so that threads with heaps of their own share no lines.
  std::atomic<uint64_t>& slot_of(uint64_t address) {
    return slots[((address >> kGrainBits) + first_index(address >> kSpanBits)) % slots.size()];
  }
  uint64_t address_of(const std::atomic<uint64_t>& slot, uint64_t entry) const {
    const uint64_t span = entry >> kTagShift;
    const uint64_t grain = (&slot - slots.data() - first_index(span)) % slots.size();
    return span << kSpanBits | grain << kGrainBits;
  }

  std::array<std::atomic<uint64_t>, size_t{1} << kIndexBits> slots;

 private:
  static constexpr unsigned kSpanBits = kIndexBits + kGrainBits;

  /// The spans of glibc's arenas, which are 64 MiB apart, begin at evenly spread slots.
  static uint64_t first_index(uint64_t span) { return span * 1267; }
};
static_assert(sizeof(Nursery) == Nursery::kChunks * kChunkBytes);

}  // namespace memprof::wire
