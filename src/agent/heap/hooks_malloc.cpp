// The malloc family. Sizes and alignments go through untouched, except in a trial. glibc exports
// most of it a second time with the prefix `__libc_`, which wrappers of malloc call.

#include <malloc.h>

#include <cstdlib>
#include <cstring>

#include "agent/core/maps.h"
#include "agent/core/next.h"
#include "agent/heap/events.h"
#include "agent/remedies/remedies.h"

namespace memprof::agent {
namespace {

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* allocate(const arch::FrameRegisters& call,
                                             remedy::Request request, Function* const& function,
                                             Arguments... arguments) {
  if (mode() == Mode::kTrying) [[unlikely]] {
    return remedy::allocate(call, request,
                            [function, arguments...] { return function(arguments...); });
  }
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  void* block = function(arguments...);
  hook.allocated(block, request.size, origin);
  return block;
}

[[gnu::noinline]] void* malloc_in_general(const Allocator& real, uint64_t ip, uint64_t sp,
                                          uint64_t bp, size_t size) {
  return allocate({ip, sp, bp}, {size}, real.malloc, size);
}

/// Some loops do little else than call malloc. This is `allocate`, with a short way for them.
[[gnu::always_inline]] inline void* allocate_plain(const Allocator& real,
                                                   const arch::FrameRegisters& call, size_t size) {
  const bool is_tracking = process.own->mode.load(std::memory_order_relaxed) == Mode::kTracking;
  Thread* thread = is_tracking ? thread_if_met() : nullptr;
  const uint32_t origin =
      thread != nullptr && !thread->busy ? origin_if_expected(*thread, call) : 0;
  if (origin == 0) return malloc_in_general(real, call.ip, call.sp, call.bp, size);
  const Hook hook(*thread);
  void* block = real.malloc(size);
  hook.allocated(block, size, origin);
  return block;
}

remedy::Request zeroed(size_t count, size_t size) {
  size_t bytes = 0;
  return {.size = __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes,
          .is_zeroed = true};
}

[[gnu::always_inline]] inline bool is_the_agents(void* block) {
  return is_private(block) ||
         (remedy::holds_memory.load(std::memory_order_relaxed) && remedy::take_back_block(block));
}

[[gnu::noinline]] void free_in_general(void* block, const Allocator& real, bool is_unseen,
                                       const void* caller) {
  if (block == nullptr || is_the_agents(block)) return;
  release(block, is_unseen, caller, [&] { real.free(block); });
}

[[gnu::always_inline]] inline void free_plain(const Allocator& real, void* block,
                                              const void* caller) {
  const bool is_unseen = leaves_nursery_unseen(reinterpret_cast<uintptr_t>(block));
  // glibc's needs no Hook, since it calls nothing that the agent would see.
  if (is_unseen && next_functions.allocator_is_libc) return real.free(block);
  free_in_general(block, real, is_unseen, caller);
}

bool is_in_loader(uint64_t address) {
  return address - next().loader_start < next().loader_bytes;
}

const Allocator& prefixed_allocator() {
  if (!next().allocator_is_libc && !has_second_allocator) has_second_allocator = true;
  return next().prefixed;
}

struct Pages {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// The mapping that glibc made for this block alone, if it did. The two words before such a block
/// hold its distance from the start of the mapping, and its size with bit 1 set.
Pages own_pages(const void* block) {
  if (block == nullptr || !next().allocator_is_libc) return {};
  const uintptr_t header = reinterpret_cast<uintptr_t>(block) - 16;
  const auto* words = reinterpret_cast<const uint64_t*>(header);
  if ((words[1] & 2) == 0) return {};
  return {header - words[0], header + (words[1] & ~uint64_t{7})};
}

void* leave_private_heap(const void* block, size_t size) {
  void* moved = next().plain.malloc(size);
  const size_t left = std::end(private_heap) - static_cast<const std::byte*>(block);
  if (moved != nullptr) std::memmove(moved, block, std::min(size, left));
  return moved;
}

void* reallocate(const Allocator& real, const arch::FrameRegisters& call, void* block,
                 size_t size) {
  mode();
  if (block == nullptr && real.realloc == nullptr) return real.malloc(size);
  if (is_private(block)) return leave_private_heap(block, size);
  if (process.settings.tries && (&real == &next_functions.plain || next().allocator_is_libc)) {
    return remedy::reallocate(call, block, size);
  }
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  const uint64_t address = reinterpret_cast<uintptr_t>(block);
  // Should realloc fail, the block lives on without a name.
  if (hook.thread() != nullptr && block != nullptr && !leaves_nursery_unseen(address)) {
    write_event(*hook.thread(), wire::HeapEvent::kFree, std::span(&address, 1));
  }
  const Pages before = is_active() ? own_pages(block) : Pages{};
  const uint64_t before_ns = before.end != 0 ? monotonic_ns() : 0;
  void* moved = real.realloc(block, size);
  if (const Pages after = before.end != 0 ? own_pages(moved) : Pages{};
      after.end != 0 && (after.start != before.start || after.end != before.end)) {
    send_unmapped(before_ns, before.start, before.end);
    send_anonymous(after.start, after.end);
  }
  hook.allocated(moved, size, origin);
  return moved;
}

}  // namespace

/// The C library starts some threads itself, as for SIGEV_THREAD, and one of those may only ever
/// free. But it also frees a few blocks after a thread's last destructor, when a new state would
/// never be released.
void report_strangers_release(uint64_t address, const void* caller) {
  const auto ip = reinterpret_cast<uintptr_t>(caller);
  const link_map* module = module_at(ip).module;
  const bool is_library = is_in_loader(ip) || module == nullptr || module == next().glibc ||
                          std::strstr(module->l_name, "/libpthread.so") != nullptr;
  if (!is_library) meet_thread();
  report_from_any_thread(wire::HeapEvent::kFree, {address});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMPROF_ALLOCATOR(prefix, real)                                                   \
  MEMPROF_INTERPOSE void* prefix##malloc(size_t size) noexcept {                          \
    return allocate_plain(real, MEMPROF_CALLER(), size);                                  \
  }                                                                                       \
  MEMPROF_INTERPOSE void prefix##free(void* block) noexcept {                             \
    free_plain(real, block, __builtin_return_address(0));                                 \
  }                                                                                       \
  MEMPROF_INTERPOSE void* prefix##realloc(void* block, size_t size) noexcept {            \
    const arch::FrameRegisters call = MEMPROF_CALLER();                                   \
    return reallocate(real, call, block, size);                                           \
  }                                                                                       \
  MEMPROF_INTERPOSE void* prefix##memalign(size_t alignment, size_t size) noexcept {      \
    return allocate(MEMPROF_CALLER(), {size, alignment}, real.memalign, alignment, size); \
  }                                                                                       \
  MEMPROF_INTERPOSE void* prefix##valloc(size_t size) noexcept {                          \
    return allocate(MEMPROF_CALLER(), {size, arch::page_bytes()}, real.valloc, size);     \
  }                                                                                       \
  MEMPROF_INTERPOSE void* prefix##pvalloc(size_t size) noexcept {                         \
    return allocate(MEMPROF_CALLER(), {size, arch::page_bytes()}, real.pvalloc, size);    \
  }
// NOLINTEND(bugprone-macro-parentheses)
// Each reads its function only after asking for the mode, which fills the table in.
MEMPROF_ALLOCATOR(, next_functions.plain)
MEMPROF_ALLOCATOR(__libc_, prefixed_allocator())

MEMPROF_INTERPOSE void* calloc(size_t count, size_t size) noexcept {
  const arch::FrameRegisters call = MEMPROF_CALLER();
  // This is the loader making its record of a new module (_dl_new_object in elf/dl-object.c). The
  // module may take the place of one that was unloaded without a call of the agent's dlclose.
  if (size == 1 && is_in_loader(call.ip)) [[unlikely]] {
    notice_unloading();
  }
  return allocate(call, zeroed(count, size), next().plain.calloc, count, size);
}

MEMPROF_INTERPOSE void* __libc_calloc(size_t count, size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), zeroed(count, size), prefixed_allocator().calloc, count, size);
}

MEMPROF_INTERPOSE void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), {size, alignment}, next().aligned_alloc, alignment, size);
}

MEMPROF_INTERPOSE int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  const arch::FrameRegisters call = MEMPROF_CALLER();
  if (alignment % sizeof(void*) != 0) return next().posix_memalign(out, alignment, size);
  int error = 0;
  void* (*const as_usual)(size_t, size_t, int*) = [](size_t grain, size_t bytes, int* result) {
    void* fresh = nullptr;
    *result = next().posix_memalign(&fresh, grain, bytes);
    return *result == 0 ? fresh : nullptr;
  };
  void* block = allocate(call, {size, alignment}, as_usual, alignment, size, &error);
  if (error == 0) *out = block;
  return error;
}

MEMPROF_INTERPOSE size_t malloc_usable_size(void* block) noexcept {
  return remedy::usable_size(block);
}

}  // namespace memprof::agent
