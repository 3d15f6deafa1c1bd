// The malloc family. Sizes and alignments go through untouched.

#include <malloc.h>

#include <cstdlib>
#include <cstring>

#include "agent/core/maps.h"
#include "agent/core/next.h"
#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* allocate(const Frame& call, size_t size,
                                             Function Next::* function, Arguments... arguments) {
  const Next& real = next();
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  void* block = (real.*function)(arguments...);
  hook.allocated(block, size, origin);
  return block;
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
  void* moved = next().malloc(size);
  const size_t left = std::end(private_heap) - static_cast<const std::byte*>(block);
  if (moved != nullptr) std::memmove(moved, block, std::min(size, left));
  return moved;
}

void* reallocate(const Frame& call, void* block, size_t size) {
  const Next& real = next();
  if (block == nullptr && real.realloc == nullptr) return real.malloc(size);
  if (is_private(block)) return leave_private_heap(block, size);
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  if (hook.thread() != nullptr && block != nullptr) {
    // Should realloc fail, the block lives on without a name.
    const uint64_t address = reinterpret_cast<uintptr_t>(block);
    write_event(*hook.thread(), wire::Event::kFree, std::span(&address, 1));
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

void release(void* block) {
  if (block == nullptr || is_private(block)) return;
  const Next& real = next();
  if (mode() != Mode::kTracking) return real.free(block);
  const uint64_t address = reinterpret_cast<uintptr_t>(block);
  Thread* thread = thread_if_met();
  if (thread == nullptr) [[unlikely]] {
    // The C library frees a few blocks after a thread's last destructor.
    report_from_any_thread(wire::Event::kFree, {address});
    return real.free(block);
  }
  const Hook hook(*thread);
  if (hook.thread() != nullptr) write_event(*thread, wire::Event::kFree, std::span(&address, 1));
  real.free(block);
}

MEMPROF_INTERPOSE void* malloc(size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), size, &Next::malloc, size);
}

MEMPROF_INTERPOSE void free(void* block) noexcept {
  release(block);
}

MEMPROF_INTERPOSE void* calloc(size_t count, size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), count * size, &Next::calloc, count, size);
}

MEMPROF_INTERPOSE void* realloc(void* block, size_t size) noexcept {
  const Frame call = MEMPROF_CALLER();
  return reallocate(call, block, size);
}

MEMPROF_INTERPOSE void* memalign(size_t alignment, size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), size, &Next::memalign, alignment, size);
}

MEMPROF_INTERPOSE void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), size, &Next::aligned_alloc, alignment, size);
}

MEMPROF_INTERPOSE void* valloc(size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), size, &Next::valloc, size);
}

MEMPROF_INTERPOSE void* pvalloc(size_t size) noexcept {
  return allocate(MEMPROF_CALLER(), size, &Next::pvalloc, size);
}

MEMPROF_INTERPOSE int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  const Frame call = MEMPROF_CALLER();
  const Next& real = next();
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  const int error = real.posix_memalign(out, alignment, size);
  if (error == 0) hook.allocated(*out, size, origin);
  return error;
}

}  // namespace memprof::agent
