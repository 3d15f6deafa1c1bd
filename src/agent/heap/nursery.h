#pragma once

// The agent's end of wire/nursery.h.

#include <atomic>
#include <cstdint>

#include "agent/core/process.h"
#include "agent/heap/budget.h"

namespace memprof::agent {

// Those that take a thread are called inside a Hook.

/// False if the process has none yet.
bool open_nursery(Thread& thread);

/// Reports the blocks that an account has counted.
void settle_account(Thread& thread, Budget::Account& account);
void settle_accounts(Thread& thread);

/// Gives the blocks in the nursery to the child of a fork that has just been reported.
void bequeath_nursery(Thread& thread);
/// Has the block around an address followed, so that a name within it ends when it is freed.
void follow_block_around(Thread& thread, uint64_t address);

/// False if its slot is taken. The process has a nursery.
[[gnu::always_inline]] inline bool enter_nursery(uint64_t address, uint64_t extent) {
  std::atomic<uint64_t>& slot =
      process.own->nursery.load(std::memory_order_relaxed)->slot_of(address);
  if (!wire::Nursery::can_hold(address) || slot.load(std::memory_order_relaxed) != 0) return false;
  // Of two threads that race for the slot, the loser's block has no name, and never a wrong one.
  slot.store(wire::Nursery::entry_of(address, extent), std::memory_order_relaxed);
  return true;
}

/// Takes a block out before it is freed. True if the recorder has not heard of it, and never will.
[[gnu::always_inline]] inline bool leaves_nursery_unseen(uint64_t address) {
  wire::Nursery* table = process.own->nursery.load(std::memory_order_relaxed);
  if (table == nullptr) return false;
  std::atomic<uint64_t>& slot = table->slot_of(address);
  // An atomic exchange would cost as much as malloc itself. The recorder takes an entry only a
  // whole drain after it has marked it, so without a drain in between it has not taken this one.
  const std::atomic<uint64_t>& drains = process.shared.header->drains;
  const uint64_t drains_before = drains.load(std::memory_order_acquire);
  const uint64_t entry = slot.load(std::memory_order_relaxed);
  if (!wire::Nursery::is_for(entry, address)) return false;
  slot.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return (entry & wire::Nursery::kSeen) == 0 &&
         drains.load(std::memory_order_relaxed) == drains_before;
}

}  // namespace memprof::agent
