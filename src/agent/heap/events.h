#pragma once

// Heap events. A release is stamped before it happens and an allocation after, so when one thread
// is given what another freed, the stamps have the two in order.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/unwind/unwind.h"

namespace memprof::agent {

inline uint64_t stamp_now(wire::HeapEvent kind) {
  const wire::Settings& given = process.settings;
  const bool has_threads = *next_functions.single_threaded == 0;
  const uint64_t ticks = wire::read_ticks(given.ticks_are_cycles, has_threads);
  return wire::stamp(ticks - given.first_tick, kind);
}

/// Counts an event that found no room, and says which blocks are now in doubt.
void note_loss(wire::HeapEvent kind, uint64_t address);

[[gnu::always_inline]] inline bool write_event(Thread& thread, wire::HeapEvent kind,
                                               std::span<const uint64_t> words) {
  uint64_t* out = thread.heap.reserve(1 + words.size(), wire::Channel::kHeap, thread.tid);
  if (out == nullptr) [[unlikely]] {
    note_loss(kind, words.empty() ? 0 : words[0]);
    return false;
  }
  *out++ = stamp_now(kind);
  for (const uint64_t word : words) *out++ = word;
  thread.heap.commit(1 + words.size());
  return true;
}

/// The id of the stack that made a call, or 0 if it could not be sent. In a trial it is
/// remedy::origin_of instead.
uint32_t origin_of_call(Thread& thread, wire::OriginKind kind, const arch::FrameRegisters& call);
uint32_t origin_of_name(Thread& thread, const char* name);
/// Forgets every stack, since its addresses may come to mean other code.
void forget_origins();

inline void write_block(Thread& thread, wire::HeapEvent kind, const void* start, size_t size,
                        uint32_t origin) {
  const uint64_t capped = std::min<uint64_t>(size, ~uint64_t{0} >> wire::kOriginBits);
  const uint64_t words[] = {reinterpret_cast<uintptr_t>(start),
                            capped << wire::kOriginBits | origin};
  write_event(thread, kind, words);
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
  uint32_t origin(const arch::FrameRegisters& call) const {
    return thread_ == nullptr ? 0 : origin_of_call(*thread_, wire::OriginKind::kHeap, call);
  }
  void allocated(const void* block, size_t size, uint32_t origin) const {
    if (thread_ == nullptr || block == nullptr) return;
    write_block(*thread_, wire::HeapEvent::kAllocate, block, size, origin);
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

/// Reports a block's release, and then calls `free_it()`.
template <class Free>
[[gnu::always_inline]] inline void release(const void* block, const void* caller, Free free_it) {
  if (mode() != Mode::kTracking || block == nullptr) return free_it();
  const uint64_t address = reinterpret_cast<uintptr_t>(block);
  Thread* thread = thread_if_met();
  if (thread == nullptr) [[unlikely]] {
    report_strangers_release(address, caller);
    return free_it();
  }
  const Hook hook(*thread);
  if (hook.thread() != nullptr)
    write_event(*thread, wire::HeapEvent::kFree, std::span(&address, 1));
  free_it();
}

/// Whether the thread's last event is the allocation of this block.
inline bool has_just_allocated(const Thread& thread, const void* block) {
  const std::span<const uint64_t> event = thread.heap.last_words(3);
  return !event.empty() && event[1] == reinterpret_cast<uintptr_t>(block) &&
         static_cast<uint8_t>(event[0]) == static_cast<uint8_t>(wire::HeapEvent::kAllocate);
}
/// Set once blocks come from glibc's allocator as well as from the program's.
inline constinit std::atomic<bool> has_second_allocator = false;

/// Forgets what was learnt of modules' code, if any has been unloaded since the last call.
void notice_unloading();

}  // namespace memprof::agent
