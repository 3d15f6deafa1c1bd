#include "agent/heap/events.h"

#include <bit>
#include <cstring>
#include <utility>

#include "agent/core/next.h"
#include "agent/core/sampling_hooks.h"
#include "agent/remedies/remedies.h"
#include "agent/unwind/last_frames.h"

namespace memprof::agent {
namespace {

/// The stacks that the recorder knows: a hash's high bits above the id. With the bits that choose
/// the bucket, 47 bits of hash or more tell stacks apart. A stack goes to the first of three tables
/// that has room: a short process touches one page, and most others stay within the cache. One that
/// is evicted from the last table is simply sent again.
constexpr uint64_t kIdMask = (uint64_t{1} << wire::kOriginBits) - 1;
using OriginBucket = std::array<std::atomic<uint64_t>, 8>;
MEMPROF_LARGE alignas(4096) constinit std::array<OriginBucket, 1 << 6> first_origins = {};
MEMPROF_LARGE alignas(64) constinit std::array<OriginBucket, 1 << 11> second_origins = {};
constexpr size_t kLaterBuckets = 1 << 15;
/// Mapped when the second table first overflows.
constinit std::atomic<OriginBucket*> later_origins = nullptr;

uint64_t hash_words(wire::OriginKind kind, std::span<const uint64_t> words) {
  uint64_t hash = scramble(salt_for(kind), 100);
  for (size_t i = 0; i < words.size(); ++i) hash += scramble(words[i], i);
  return hash;
}

[[gnu::noinline]] uint32_t define_origin(Thread& thread, wire::OriginKind kind,
                                         std::span<const uint64_t> words) {
  if (process.settings.tries) return remedy::origin_of(words);
  std::atomic<uint64_t>& last_id = process.shared.header->origins;
  if (last_id.load(std::memory_order_relaxed) >= wire::kMaxOrigins) return 0;
  // Ids are spent only when there is room to define them.
  uint64_t* out = thread.heap.reserve(4 + words.size(), wire::Channel::kHeap, thread.tid);
  if (out == nullptr) return 0;
  if (kind != wire::OriginKind::kAnnotated) {
    const KeepErrno keep;
    sampling::before_new_stack(words);
  }
  const uint64_t id = (last_id.fetch_add(1) + 1) & kIdMask;
  const uint64_t head[] = {stamp_now(wire::HeapEvent::kOrigin), id, static_cast<uint8_t>(kind),
                           words.size()};
  std::ranges::copy(words, std::ranges::copy(head, out).out);
  thread.heap.commit(4 + words.size());
  return static_cast<uint32_t>(id);
}

/// The entry that has this hash, or else the first that is vacant, or null.
std::atomic<uint64_t>* search(OriginBucket& bucket, uint64_t hash) {
  for (std::atomic<uint64_t>& slot : bucket) {
    const uint64_t entry = slot.load(std::memory_order_relaxed);
    if (entry == 0 || (entry ^ hash) <= kIdMask) return &slot;
  }
  return nullptr;
}

/// Without memory for the last table, stacks take turns in the second.
OriginBucket& overflow_bucket(uint64_t hash) {
  constexpr size_t kBytes = kLaterBuckets * sizeof(OriginBucket);
  OriginBucket* table = later_origins.load();
  if (table == nullptr) {
    auto* made = static_cast<OriginBucket*>(map_private(kBytes));
    if (made == nullptr) return second_origins[hash % second_origins.size()];
    if (!later_origins.compare_exchange_strong(table, made)) unmap_private(made, kBytes);
    table = later_origins.load();
  }
  return table[hash % kLaterBuckets];
}

uint32_t intern(Thread& thread, wire::OriginKind kind, std::span<const uint64_t> words) {
  const uint64_t hash = hash_words(kind, words);
  std::atomic<uint64_t>* slot = search(first_origins[hash % first_origins.size()], hash);
  if (slot == nullptr) slot = search(second_origins[hash % second_origins.size()], hash);
  if (slot == nullptr) {
    OriginBucket& later = overflow_bucket(hash);
    slot = search(later, hash);
    if (slot == nullptr) slot = &later[hash / kLaterBuckets % later.size()];
  }
  const uint64_t entry = slot->load(std::memory_order_acquire);
  if (entry != 0 && (entry ^ hash) <= kIdMask) return static_cast<uint32_t>(entry & kIdMask);
  const uint32_t id = define_origin(thread, kind, words);
  if (id != 0) slot->store((hash & ~kIdMask) | id, std::memory_order_release);
  return id;
}

[[gnu::noinline]] Trail walk(Thread& thread, wire::OriginKind kind,
                             const arch::FrameRegisters& call) {
  constexpr uint64_t kWalksBeforeMemo = 256;
  if (++thread.walks == kWalksBeforeMemo) {
    thread.habits = static_cast<Habits*>(map_private(sizeof(Habits)));
  }
  learn_last_frames();
  uint64_t stack[wire::kMaxFrames];
  Trail trail;
  trail.origin = intern(thread, kind, std::span(stack, unwind_call(call, thread, stack, trail)));
  return trail;
}

/// The bit width of the largest block that may be misnamed for want of an event, or 0.
uint8_t doubt_from(wire::HeapEvent kind, uint64_t address) {
  switch (kind) {
    case wire::HeapEvent::kFree: {
      if (has_second_allocator) return wire::kDoubtAll;
      const size_t size = next().malloc_usable_size(reinterpret_cast<void*>(address));
      return static_cast<uint8_t>(std::bit_width(size | 1));
    }
    case wire::HeapEvent::kAllocate:
    case wire::HeapEvent::kThreadLocal:
    case wire::HeapEvent::kThread:
    case wire::HeapEvent::kForking:
    case wire::HeapEvent::kPause:
    case wire::HeapEvent::kNursery:
    case wire::HeapEvent::kCount:
    case wire::HeapEvent::kSurvive:
    case wire::HeapEvent::kBequeath:
      return 0;
    default:
      return wire::kDoubtAll;
  }
}

}  // namespace

void note_loss(wire::HeapEvent kind, uint64_t address) {
  if (!is_active()) return;
  wire::Header& header = *process.shared.header;
  header.lost_heap_events.fetch_add(1, std::memory_order_relaxed);
  const uint8_t width = doubt_from(kind, address);
  if (width == 0) return;
  std::atomic<uint64_t>& doubt = header.doubts[process.pid % wire::kDoubtSlots];
  uint64_t seen = doubt.load();
  while (static_cast<uint8_t>(seen) < width) {
    const uint64_t first = seen != 0 ? seen : stamp_now(kind);
    if (doubt.compare_exchange_weak(seen, first >> wire::kKindBits << wire::kKindBits | width)) {
      break;
    }
  }
}

uint32_t origin_of_call(Thread& thread, wire::OriginKind kind, const arch::FrameRegisters& call) {
  const uint64_t room_bytes = thread.stack_top - call.sp;
  if (thread.habits == nullptr || room_bytes > thread.stack_bytes) {
    return walk(thread, kind, call).origin;
  }
  StackMemo& memo = thread.habits->memo;
  const uint64_t key = key_of_call(call, thread, memo);
  const uint64_t salt = salt_for(kind);
  Trail* known = memo.recall(key, call, room_bytes, salt);
  if (known == nullptr) {
    Trail trail = walk(thread, kind, call);
    if (!trail.is_whole || trail.origin == 0) return trail.origin;
    known = &memo.remember(key, call, salt, trail);
  }
  memo.set_successor(std::exchange(thread.last_origin, known->origin), call.ip, *known);
  return known->origin;
}

void follow_block(Thread& thread, const void* block, size_t size, uint32_t origin) {
  const uint64_t stamp = write_block(thread, wire::HeapEvent::kAllocate, block, size, origin);
  if (stamp == 0 || thread.habits == nullptr || !wire::Nursery::is_small(size)) return;
  Budget& budget = thread.habits->budget;
  Budget::Account& account = budget.account_of(origin);
  settle_account(thread, account);
  const auto& touches = process.shared.header->touches[origin % wire::kAccounts];
  budget.charge(account, stamp >> wire::kKindBits, process.settings.ticks_per_us,
                touches.load(std::memory_order_relaxed));
  if (account.most_blocks != 0 && !open_nursery(thread)) account.most_blocks = 0;
}

uint32_t origin_of_name(Thread& thread, const char* name) {
  uint64_t words[wire::kMaxNameBytes / 8] = {};
  const size_t length = ::strnlen(name, sizeof(words));
  std::memcpy(words, name, length);
  return intern(thread, wire::OriginKind::kAnnotated, std::span(words, (length + 7) / 8));
}

void forget_origins() {
  origin_salt.fetch_add(kLargeOdd);
  disregard_earlier_origins();
}

void report(Thread& thread, wire::HeapEvent kind, std::initializer_list<uint64_t> words) {
  if (process.own->mode.load(std::memory_order_relaxed) <= Mode::kOff) return;
  if (const Hook hook(thread); hook.thread() != nullptr) write_event(thread, kind, words);
}

void report_from_any_thread(wire::HeapEvent kind, std::initializer_list<uint64_t> words) {
  if (Thread* thread = thread_if_met()) return report(*thread, kind, words);
  Thread passing;
  passing.tid = find_tid();
  report(passing, kind, words);
  passing.heap.close();
}

void abandon_heap() {
  if (process.own->mode.load() <= Mode::kOff) return;
  process.settings.heap = false;
  process.own->mode.store(Mode::kSampling);
  // Not in the thread's own chunk, which a signal handler may have found half written.
  Thread passing;
  passing.tid = find_tid();
  report(passing, wire::HeapEvent::kAbandon, {});
  passing.heap.close();
}

void report_thread_pointer(Thread& thread) {
  report(thread, wire::HeapEvent::kThread, {own_thread_pointer()});
}

void report_thread_local(Thread& thread, const void* block, size_t size, uint64_t in_module) {
  if (const Hook hook(thread); hook.thread() != nullptr) {
    write_block(thread, wire::HeapEvent::kThreadLocal, block, size,
                intern(thread, wire::OriginKind::kThreadLocal, std::span(&in_module, 1)));
  }
}

}  // namespace memprof::agent
