// mmap and its kin. The kernel tells a profiler of new mappings, but not of those that go or move.

#include <sys/mman.h>
#include <sys/shm.h>

#include <cstdarg>

#include "agent/core/maps.h"
#include "agent/core/next.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/annotations.h"
#include "agent/heap/events.h"
#include "agent/remedies/kept.h"
#include "agent/remedies/remedies.h"
#include "memprof/annotate.h"

namespace memprof::agent {
namespace {

/// Until the program maps a file or shared memory, what it remaps can only be anonymous.
constinit std::atomic<bool> maps_files = false;

uint64_t page_end(const void* start, size_t size) {
  const uint64_t page_bytes = arch::page_bytes();
  return (reinterpret_cast<uintptr_t>(start) + size + page_bytes - 1) & -page_bytes;
}

void report_mapped(const Hook& hook, const arch::FrameRegisters& call, void* start, size_t size) {
  if (hook.thread() == nullptr) return;
  // What an allocator maps for itself is the heap, even when it does so outside malloc.
  const bool is_heap = !next().allocator_is_libc && module_at(call.ip).module == next().allocator;
  write_block(*hook.thread(), wire::HeapEvent::kMap, start, size,
              is_heap ? 0 : origin_of_call(*hook.thread(), wire::OriginKind::kMapping, call));
}

void* map_in_trial(const arch::FrameRegisters& call, void* hint, size_t size, int protection,
                   int flags, int fd, off_t offset) {
  const bool is_plain = hint == nullptr && protection == (PROT_READ | PROT_WRITE) &&
                        (flags & ~(MAP_NORESERVE | MAP_POPULATE)) == (MAP_PRIVATE | MAP_ANONYMOUS);
  const remedy::RuleSet rules = is_plain ? remedy::rules_for_mapping(call, size) : 0;
  if (void* kept = remedy::supply_mapping(rules, size)) return kept;
  if ((flags & MAP_FIXED) != 0) remedy::lose_track_of_mappings(hint, size);
  void* start = next().mmap(hint, size, protection, flags, fd, offset);
  if (start != MAP_FAILED) remedy::adopt_mapping(rules, start, size);
  return start;
}

void* map(const arch::FrameRegisters& call, void* hint, size_t size, int protection, int flags,
          int fd, off_t offset) {
  if (mode() == Mode::kTrying) return map_in_trial(call, hint, size, protection, flags, fd, offset);
  const Next& real = next();
  const Hook hook;
  void* start = real.mmap(hint, size, protection, flags, fd, offset);
  if (start == MAP_FAILED || !is_active()) return start;
  const KeepErrno keep;
  if ((flags & MAP_ANONYMOUS) == 0 || (flags & MAP_SHARED) != 0) maps_files.store(true);
  sampling::on_remapped(reinterpret_cast<uintptr_t>(start), page_end(start, size),
                        (flags & MAP_ANONYMOUS) != 0 ? -1 : fd);
  report_mapped(hook, call, start, size);
  return start;
}

void send_remapped(uint64_t start, uint64_t end) {
  const KeepErrno keep;
  sampling::on_remapped(start, end, -1);
  if (!maps_files.load()) return send_anonymous(start, end);
  for_each_mapping([&](wire::MappingMessage mapping, std::string_view path) {
    if (start < mapping.start || start >= mapping.end) return;
    if (mapping.inode != 0) mapping.file_offset += start - mapping.start;
    mapping.start = start;
    mapping.end = end;
    send_mapping(mapping, path);
  });
}

/// The size of the mapping that starts there; 0 if there is none.
size_t mapped_bytes(const void* start) {
  const KeepErrno keep;
  size_t size = 0;
  for_each_mapping([&](const wire::MappingMessage& mapping, std::string_view /*path*/) {
    if (mapping.start == reinterpret_cast<uintptr_t>(start)) size = mapping.end - mapping.start;
  });
  return size;
}

}  // namespace

void report_unmapping(const void* start, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(start);
  if (mode() != Mode::kTracking || address % arch::page_bytes() != 0) return;
  report_from_any_thread(wire::HeapEvent::kUnmap, {address, page_end(start, size) - address});
}

MEMPROF_INTERPOSE void* mmap(void* hint, size_t size, int protection, int flags, int fd,
                             off_t offset) noexcept {
  if (size == 0 && reinterpret_cast<uintptr_t>(hint) == MEMPROF_HANDSHAKE_V1) {
    return reinterpret_cast<void*>(serve_request);
  }
  const arch::FrameRegisters call = MEMPROF_CALLER();
  return map(call, hint, size, protection, flags, fd, offset);
}

MEMPROF_INTERPOSE [[gnu::alias("mmap")]] void* mmap64(void*, size_t, int, int, int,
                                                      off64_t) noexcept;

MEMPROF_INTERPOSE int munmap(void* start, size_t size) noexcept {
  const Next& real = next();
  if (remedy::holds_memory && remedy::put_aside_mapping(start, size)) return 0;
  if (mode() <= Mode::kOff) return real.munmap(start, size);
  report_unmapping(start, size);
  const uint64_t before_ns = monotonic_ns();
  const int result = real.munmap(start, size);
  if (result == 0) {
    send_unmapped(before_ns, reinterpret_cast<uintptr_t>(start), page_end(start, size));
  }
  return result;
}

MEMPROF_INTERPOSE void* mremap(void* old_start, size_t old_size, size_t size, int flags,
                               ...) noexcept {
  const arch::FrameRegisters call = MEMPROF_CALLER();
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const Next& real = next();
  if (remedy::holds_memory) {
    remedy::lose_track_of_mappings(old_start, old_size);
    if (target != nullptr) remedy::lose_track_of_mappings(target, size);
  }
  if (mode() <= Mode::kOff) return real.mremap(old_start, old_size, size, flags, target);

  const bool old_goes = old_size != 0 && (flags & MREMAP_DONTUNMAP) == 0;
  if (old_goes) report_unmapping(old_start, old_size);
  const Hook hook;
  const uint64_t before_ns = monotonic_ns();
  void* start = real.mremap(old_start, old_size, size, flags, target);
  if (start == MAP_FAILED) return start;
  if (old_goes) {
    send_unmapped(before_ns, reinterpret_cast<uintptr_t>(old_start), page_end(old_start, old_size));
  }
  send_remapped(reinterpret_cast<uintptr_t>(start), page_end(start, size));
  report_mapped(hook, call, start, size);
  return start;
}

MEMPROF_INTERPOSE void* shmat(int segment, const void* hint, int flags) noexcept {
  const arch::FrameRegisters call = MEMPROF_CALLER();
  const Next& real = next();
  const Hook hook;
  void* start = real.shmat(segment, hint, flags);
  if (start == MAP_FAILED || !is_active()) return start;
  maps_files.store(true);
  if (const size_t size = mapped_bytes(start)) {
    send_remapped(reinterpret_cast<uintptr_t>(start), page_end(start, size));
    report_mapped(hook, call, start, size);
  }
  return start;
}

MEMPROF_INTERPOSE int shmdt(const void* start) noexcept {
  const Next& real = next();
  const size_t size = is_active() ? mapped_bytes(start) : 0;
  if (size == 0) return real.shmdt(start);
  report_unmapping(start, size);
  const uint64_t before_ns = monotonic_ns();
  const int result = real.shmdt(start);
  if (result == 0)
    send_unmapped(before_ns, reinterpret_cast<uintptr_t>(start), page_end(start, size));
  return result;
}

}  // namespace memprof::agent
