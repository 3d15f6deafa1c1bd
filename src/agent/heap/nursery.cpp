#include "agent/heap/nursery.h"

#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

constinit uint64_t nursery_sequence = 0;

}  // namespace

bool open_nursery(Thread& thread) {
  Uninherited& own = *process.own;
  if (own.nursery.load(std::memory_order_relaxed) != nullptr) return true;
  // Once there is one, each free looks into it, which a short burst would not repay.
  constexpr uint64_t kRequestsToOpen = 1 << 16;
  if (++own.requests_for_nursery != kRequestsToOpen) return false;
  if (const std::span<uint64_t> memory = claim_nursery(nursery_sequence); !memory.empty()) {
    write_event(thread, wire::HeapEvent::kNursery, std::span(&nursery_sequence, 1));
    own.nursery = reinterpret_cast<wire::Nursery*>(memory.data());
    return true;
  }
  own.requests_for_nursery = 0;
  return false;
}

void settle_account(Thread& thread, Budget::Account& account) {
  if (account.blocks == 0) return;
  const uint64_t words[] = {account.blocks, wire::extent(account.bytes, account.origin)};
  write_event(thread, wire::HeapEvent::kCount, words);
  account.most_blocks -= account.blocks;
  account.bytes = account.blocks = 0;
}

void settle_accounts(Thread& thread) {
  if (thread.habits == nullptr) return;
  for (Budget::Account& account : thread.habits->budget.accounts) settle_account(thread, account);
}

void bequeath_nursery(Thread& thread) {
  const wire::Nursery* table = process.own->nursery;
  if (table == nullptr) return;
  for (const std::atomic<uint64_t>& slot : table->slots) {
    const uint64_t entry = slot.load(std::memory_order_relaxed);
    if (entry == 0) continue;
    const uint64_t words[] = {table->address_of(slot, entry), wire::Nursery::extent_of(entry),
                              thread.fork_token};
    write_event(thread, wire::HeapEvent::kBequeath, words);
  }
}

void follow_block_around(Thread& thread, uint64_t address) {
  wire::Nursery* table = process.own->nursery;
  for (uint64_t back = 0; table != nullptr && wire::Nursery::is_small(back); back += 8) {
    const uint64_t start = (address & ~uint64_t{7}) - back;
    std::atomic<uint64_t>& slot = table->slot_of(start);
    const uint64_t entry = slot.load(std::memory_order_relaxed);
    if (!wire::Nursery::is_for(entry, start)) continue;
    const uint64_t words[] = {start, wire::Nursery::extent_of(entry), nursery_sequence};
    // The recorder may be the first to take it.
    if (address - start < words[1] >> wire::kOriginBits &&
        wire::Nursery::is_for(slot.exchange(0), start)) {
      write_event(thread, wire::HeapEvent::kSurvive, words);
    }
    return;
  }
}

}  // namespace memprof::agent
