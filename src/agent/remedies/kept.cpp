#include "agent/remedies/kept.h"

#include <array>
#include <atomic>
#include <cstdint>

#include "agent/core/next.h"
#include "model/remedies.h"

namespace memprof::agent::remedy {
namespace {

// A slot's word is 0, or an address with these bits.
constexpr uintptr_t kIsAside = 1;
constexpr uintptr_t kIsMapping = 2;
constexpr uintptr_t kBeingFilled = 4;

struct KeptSlot {
  std::atomic<uintptr_t> word;
  std::atomic<size_t> size;

  bool change(uintptr_t from, uintptr_t to) {
    return word.load(std::memory_order_relaxed) == from && word.compare_exchange_strong(from, to);
  }
};

constinit std::array<KeptSlot, 64> kept_slots = {};

uintptr_t word_of(void* start, uintptr_t bits = 0) {
  return reinterpret_cast<uintptr_t>(start) | bits;
}

void* start_in(uintptr_t word) {
  return reinterpret_cast<void*>(word & ~(kIsAside | kIsMapping));
}

void track(uintptr_t word, size_t size) {
  if (size < kLeastKeptBytes) return;
  for (KeptSlot& slot : kept_slots) {
    if (!slot.change(0, kBeingFilled)) continue;
    slot.size = size;
    slot.word = word;
    return;
  }
}

/// Of what is put aside and has these bits, takes the first whose size and start suit.
template <class Suits>
KeptSlot* take_where(uintptr_t bits, Suits suits) {
  for (KeptSlot& slot : kept_slots) {
    const uintptr_t word = slot.word.load();
    if ((word & (kIsAside | kIsMapping)) != (kIsAside | bits) || !suits(slot.size.load(), word) ||
        !slot.change(word, word & ~kIsAside))
      continue;
    // The slot may have been emptied, and filled with the same address, since its size was read.
    if (suits(slot.size.load(), word)) return &slot;
    slot.word = word;
  }
  return nullptr;
}

}  // namespace

void keep_track_of_block(void* block, size_t size) {
  track(word_of(block), size);
}

void keep_track_of_mapping(void* start, size_t size) {
  track(word_of(start, kIsMapping), size);
}

bool put_aside_block(void* block) {
  for (KeptSlot& slot : kept_slots) {
    if (slot.change(word_of(block), word_of(block, kIsAside))) return true;
  }
  return false;
}

bool put_aside_mapping(void* start, size_t size) {
  for (KeptSlot& slot : kept_slots) {
    if (slot.size == size &&
        slot.change(word_of(start, kIsMapping), word_of(start, kIsMapping | kIsAside)))
      return true;
  }
  lose_track_of_mappings(start, size);
  return false;
}

void* take_kept_block(size_t size, size_t alignment) {
  const auto fits = [=](size_t room, uintptr_t word) {
    return room >= size && room / 2 < size && (word - kIsAside) % alignment == 0;
  };
  if (const KeptSlot* slot = take_where(0, fits)) return start_in(slot->word);
  // The new block will serve in place of one that was a little too small.
  if (KeptSlot *slot = take_where(
          0, [=](size_t room, uintptr_t /*word*/) { return room < size && room > size / 4 * 3; })) {
    next().plain.free(start_in(slot->word.exchange(0)));
  }
  return nullptr;
}

void* take_kept_mapping(size_t size) {
  const KeptSlot* slot =
      take_where(kIsMapping, [=](size_t room, uintptr_t /*word*/) { return room == size; });
  return slot != nullptr ? start_in(slot->word) : nullptr;
}

void lose_track_of_block(void* block) {
  for (KeptSlot& slot : kept_slots) slot.change(word_of(block), 0);
}

void lose_track_of_mappings(void* start, size_t size) {
  for (KeptSlot& slot : kept_slots) {
    const uintptr_t word = slot.word.load();
    const uintptr_t first = word_of(start_in(word));
    if ((word & kIsMapping) != 0 && first < word_of(start) + size &&
        word_of(start) < first + slot.size)
      slot.change(word, 0);
  }
}

}  // namespace memprof::agent::remedy
