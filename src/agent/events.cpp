#include "agent/events.h"

#include <bit>
#include <cstring>

#include "agent/next.h"
#include "agent/sampling_hooks.h"

namespace memprof::agent {
namespace {

/// The stacks that the recorder knows: a hash's high bits above the id. With the bits that choose
/// the bucket, 56 bits of hash tell stacks apart. One that is evicted is simply sent again.
constexpr size_t kBuckets = 1 << 15;
constexpr size_t kBucketSlots = 8;
constexpr uint64_t kIdMask = (uint64_t{1} << wire::kOriginBits) - 1;
alignas(64) constinit std::atomic<uint64_t> known_origins[kBuckets][kBucketSlots] = {};
constinit std::atomic<uint64_t> origin_salt = 0;

uint64_t hash_words(wire::OriginKind kind, std::span<const uint64_t> words) {
  uint64_t hash = origin_salt.load(std::memory_order_relaxed) << 8 | static_cast<uint8_t>(kind);
  hash *= 0xbf58476d1ce4e5b9;
  for (const uint64_t word : words) hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29);
  hash *= 0xbf58476d1ce4e5b9;
  return hash ^ (hash >> 32);
}

[[gnu::noinline]] uint32_t define_origin(Thread& thread, wire::OriginKind kind,
                                         std::span<const uint64_t> words) {
  std::atomic<uint64_t>& last_id = process.shared.header->origins;
  if (last_id.load(std::memory_order_relaxed) >= wire::kMaxOrigins) return 0;
  // Ids are spent only when there is room to define them.
  if (thread.heap.reserve(4 + words.size(), wire::Channel::kHeap, thread.tid) == nullptr) return 0;
  if (kind != wire::OriginKind::kAnnotated) {
    const KeepErrno keep;
    sampling::before_new_stack(words);
  }
  const uint64_t id = (last_id.fetch_add(1) + 1) & kIdMask;
  uint64_t event[3 + wire::kMaxFrames] = {id, static_cast<uint8_t>(kind), words.size()};
  std::copy(words.begin(), words.end(), event + 3);
  write_event(thread, wire::Event::kOrigin, std::span(event, 3 + words.size()));
  return static_cast<uint32_t>(id);
}

uint32_t intern(Thread& thread, wire::OriginKind kind, std::span<const uint64_t> words) {
  const uint64_t hash = hash_words(kind, words);
  auto& bucket = known_origins[hash % kBuckets];
  std::atomic<uint64_t>* vacancy = &bucket[hash / kBuckets % kBucketSlots];
  for (std::atomic<uint64_t>& slot : bucket) {
    const uint64_t entry = slot.load(std::memory_order_acquire);
    if (entry == 0) {
      vacancy = &slot;
      break;
    }
    if ((entry ^ hash) <= kIdMask) return static_cast<uint32_t>(entry & kIdMask);
  }
  const uint32_t id = define_origin(thread, kind, words);
  if (id != 0) vacancy->store((hash & ~kIdMask) | id, std::memory_order_release);
  return id;
}

/// The bit width of the largest block that may be misnamed for want of an event, or 0.
uint8_t doubt_from(wire::Event kind, uint64_t address) {
  switch (kind) {
    case wire::Event::kFree: {
      const size_t size = next().malloc_usable_size(reinterpret_cast<void*>(address));
      return static_cast<uint8_t>(std::bit_width(size | 1));
    }
    case wire::Event::kAllocate:
    case wire::Event::kName:
    case wire::Event::kThreadLocal:
    case wire::Event::kThread:
    case wire::Event::kForking:
    case wire::Event::kPause:
      return 0;
    default:
      return wire::kDoubtAll;
  }
}

}  // namespace

void note_loss(wire::Event kind, uint64_t address) {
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

uint32_t origin_of_call(Thread& thread, wire::OriginKind kind, const Frame& call) {
  uint64_t stack[wire::kMaxFrames];
  return intern(thread, kind, std::span(stack, unwind_call(call, thread, stack)));
}

uint32_t origin_of_name(Thread& thread, const char* name) {
  uint64_t words[wire::kMaxNameBytes / 8] = {};
  const size_t length = ::strnlen(name, sizeof(words));
  std::memcpy(words, name, length);
  return intern(thread, wire::OriginKind::kAnnotated, std::span(words, (length + 7) / 8));
}

void forget_origins() {
  origin_salt.fetch_add(1);
}

void report(Thread& thread, wire::Event kind, std::initializer_list<uint64_t> words) {
  if (process.mode->load(std::memory_order_relaxed) <= Mode::kOff) return;
  if (const Hook hook(thread); hook.thread() != nullptr) write_event(thread, kind, words);
}

void report_from_any_thread(wire::Event kind, std::initializer_list<uint64_t> words) {
  if (Thread* thread = thread_if_met()) return report(*thread, kind, words);
  Thread passing;
  passing.tid = find_tid();
  report(passing, kind, words);
  passing.heap.close();
}

void report_thread_pointer(Thread& thread) {
  report(thread, wire::Event::kThread, {reinterpret_cast<uintptr_t>(__builtin_thread_pointer())});
}

void report_thread_local(Thread& thread, const void* block, size_t size, uint64_t in_module) {
  if (const Hook hook(thread); hook.thread() != nullptr) {
    write_block(thread, wire::Event::kThreadLocal, block, size,
                intern(thread, wire::OriginKind::kThreadLocal, std::span(&in_module, 1)));
  }
}

}  // namespace memprof::agent
