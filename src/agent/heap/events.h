#pragma once

// Heap events. A release is stamped before it happens and an allocation after, so when one thread
// is given what another freed, the stamps have the two in order.

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/heap/nursery.h"
#include "agent/unwind/unwind.h"

namespace memprof::agent {

/// What a thread keeps once it allocates often. It starts as zeroed memory.
struct Habits {
  StackMemo memo;
  Budget budget;
};

inline uint64_t stamp_now(wire::HeapEvent kind) {
  const wire::Settings& given = process.settings;
  const bool has_threads = *next_functions.single_threaded == 0;
  const uint64_t ticks = wire::read_ticks(given.ticks_are_cycles, has_threads);
  return wire::stamp(ticks - given.first_tick, kind);
}

/// Counts an event that found no room, and says which blocks are now in doubt.
void note_loss(wire::HeapEvent kind, uint64_t address);

/// Returns its stamp, or 0 if it was lost.
[[gnu::always_inline]] inline uint64_t write_event(Thread& thread, wire::HeapEvent kind,
                                                   std::span<const uint64_t> words) {
  uint64_t* out = thread.heap.reserve(1 + words.size(), wire::Channel::kHeap, thread.tid);
  if (out == nullptr) [[unlikely]] {
    note_loss(kind, words.empty() ? 0 : words[0]);
    return 0;
  }
  const uint64_t stamp = *out++ = stamp_now(kind);
  for (const uint64_t word : words) *out++ = word;
  thread.heap.commit(1 + words.size());
  return stamp;
}

/// Changes when stacks must be told anew.
inline constinit std::atomic<uint64_t> origin_salt = 0;

inline uint64_t salt_for(wire::OriginKind kind) {
  return origin_salt.load(std::memory_order_relaxed) + (uint64_t{static_cast<uint8_t>(kind)} << 48);
}

/// The id of the stack that made a call, or 0 if it could not be sent. In a trial it is
/// remedy::origin_of instead.
uint32_t origin_of_call(Thread& thread, wire::OriginKind kind, const arch::FrameRegisters& call);
/// The same for a heap block, at once, or 0 unless the call is the one that the thread expects.
[[gnu::always_inline]] inline uint32_t origin_if_expected(Thread& thread,
                                                          const arch::FrameRegisters& call) {
  const uint64_t room_bytes = thread.stack_top - call.sp;
  if (thread.habits == nullptr || room_bytes > thread.stack_bytes) return 0;
  const Trail& trail = thread.habits->memo.successor(thread.last_origin, call.ip);
  if (!trail.fits(call, room_bytes, salt_for(wire::OriginKind::kHeap))) return 0;
  return thread.last_origin = trail.origin;
}
uint32_t origin_of_name(Thread& thread, const char* name);
/// Forgets every stack, since its addresses may come to mean other code.
void forget_origins();

inline uint64_t write_block(Thread& thread, wire::HeapEvent kind, const void* start, size_t size,
                            uint32_t origin) {
  const uint64_t words[] = {reinterpret_cast<uintptr_t>(start), wire::extent(size, origin)};
  return write_event(thread, kind, words);
}

/// Writes a heap block's event, and pays for it.
void follow_block(Thread& thread, const void* block, size_t size, uint32_t origin);

/// Puts a block in the nursery, if its origin is out of credit.
[[gnu::always_inline]] inline bool skip_block(Thread& thread, const void* block, size_t size,
                                              uint32_t origin) {
  if (thread.habits == nullptr || !wire::Nursery::is_small(size)) return false;
  Budget::Account& account = thread.habits->budget.account_of(origin);
  if (account.blocks == account.most_blocks ||
      !enter_nursery(reinterpret_cast<uintptr_t>(block), wire::extent(size, origin))) {
    return false;
  }
  if (account.origin != origin) [[unlikely]] {
    settle_account(thread, account);
    account.origin = origin;
  }
  ++account.blocks;
  account.bytes += static_cast<uint32_t>(size);
  return true;
}

/// The span of a call from the program. What the allocator calls meanwhile is not the program's.
class Hook {
 public:
  [[gnu::always_inline]] explicit Hook(Mode wanted = Mode::kTracking) {
    if (mode() != wanted) return;
    Thread* thread = thread_if_met();
    if (thread == nullptr) [[unlikely]] {
      thread = meet_thread();
    }
    if (thread != nullptr) enter(*thread);
  }
  explicit Hook(Thread& thread) { enter(thread); }
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (thread_ != nullptr) thread_->busy = false;
  }

  /// Null if this call is not to be reported.
  Thread* thread() const { return thread_; }

  /// Asked before the allocator runs, so that the cache misses of the two overlap.
  [[gnu::always_inline]] uint32_t origin(const arch::FrameRegisters& call) const {
    if (thread_ == nullptr) return 0;
    const uint32_t expected = origin_if_expected(*thread_, call);
    if (expected != 0) [[likely]] {
      return expected;
    }
    return origin_of_call(*thread_, wire::OriginKind::kHeap, {call.ip, call.sp, call.bp});
  }
  [[gnu::always_inline]] void allocated(const void* block, size_t size, uint32_t origin) const {
    if (thread_ == nullptr || block == nullptr) return;
    thread_->last_block = block;
    if (!skip_block(*thread_, block, size, origin)) follow_block(*thread_, block, size, origin);
  }

 private:
  void enter(Thread& thread) {
    if (thread.busy) return;
    thread.busy = true;
    thread_ = &thread;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  Thread* thread_ = nullptr;
};

/// Writes a rare event from outside any Hook.
void report(Thread& thread, wire::HeapEvent kind, std::initializer_list<uint64_t> words);
/// The same in a thread that may have no state, or no longer.
void report_from_any_thread(wire::HeapEvent kind, std::initializer_list<uint64_t> words);
void report_thread_pointer(Thread& thread);
void report_thread_local(Thread& thread, const void* block, size_t size, uint64_t in_module);

/// Before the call that unmaps it, so that it precedes another thread's use of the range. If the
/// call then fails, the block has lost its name.
void report_unmapping(const void* start, size_t size);
/// Stops following this process's heap. Its blocks have no names from now on.
void abandon_heap();

/// In a thread that has no state. `caller` is the return address of the hook.
void report_strangers_release(uint64_t address, const void* caller);

/// Reports a block's release, unless it `is_unseen` by the recorder, and then calls `free_it()`.
template <class Free>
[[gnu::always_inline]] inline void release(const void* block, bool is_unseen, const void* caller,
                                           Free free_it) {
  if (mode() != Mode::kTracking || block == nullptr) return free_it();
  const uint64_t address = reinterpret_cast<uintptr_t>(block);
  Thread* thread = thread_if_met();
  if (thread == nullptr) [[unlikely]] {
    if (!is_unseen) report_strangers_release(address, caller);
    return free_it();
  }
  const Hook hook(*thread);
  if (hook.thread() != nullptr && !is_unseen) {
    write_event(*thread, wire::HeapEvent::kFree, std::span(&address, 1));
  }
  free_it();
}

template <class Free>
[[gnu::always_inline]] inline void release(const void* block, const void* caller, Free free_it) {
  release(block, leaves_nursery_unseen(reinterpret_cast<uintptr_t>(block)), caller, free_it);
}

/// Set once blocks come from glibc's allocator as well as from the program's.
inline constinit std::atomic<bool> has_second_allocator = false;

/// Forgets what was learnt of modules' code, if any has been unloaded since the last call.
void notice_unloading();

}  // namespace memprof::agent
