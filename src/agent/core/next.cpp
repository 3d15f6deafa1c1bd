#include "agent/core/next.h"

#include <gnu/libc-version.h>

#include <cerrno>

#include "agent/core/process.h"

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_init();
[[gnu::weak, gnu::visibility("default")]] void __hwasan_init();
[[gnu::weak, gnu::visibility("default")]] void __lsan_init();
[[gnu::weak, gnu::visibility("default")]] void __msan_init();
[[gnu::weak, gnu::visibility("default")]] void __tsan_init();
}

/// A script may start a sanitised program, which would refuse to run behind a preloaded library.
/// The agent passes everything through there.
MEMPROF_INTERPOSE const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

namespace memprof::agent {

constinit Next next_functions = {};
alignas(16) constinit std::byte private_heap[65536] = {};

namespace {

constinit size_t private_bytes_used = 0;

void* allocate_privately(size_t size) {
  if (size >= sizeof(private_heap) - private_bytes_used) return nullptr;
  void* block = private_heap + private_bytes_used;
  private_bytes_used += (size + 15) & ~size_t{15};
  return block;
}

void use_private_heap(Next& functions) {
  functions.malloc = allocate_privately;
  functions.calloc = [](size_t count, size_t size) { return allocate_privately(count * size); };
  functions.realloc = nullptr;
}

template <class Function>
void bind_next(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

void* open_library(const char* name) {
  const Next real = next();
  const Mode before = process.mode->exchange(Mode::kOff);
  use_private_heap(next_functions);
  void* handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
  // The first call fetches a failure's message, and the second releases it.
  while (::dlerror() != nullptr) {
  }
  next_functions = real;
  process.mode->store(before);
  return handle;
}

bool is_sanitized() {
  return __asan_init || __hwasan_init || __lsan_init || __msan_init || __tsan_init;
}

// The first hook to be called comes here, before there can be a second thread.
void find_next_functions() {
  const int saved_errno = errno;
  Next& in_use = next_functions;
  use_private_heap(in_use);
  in_use.ready = true;

  Next found = in_use;
#define MEMPROF_BIND(name) bind_next(found.name, #name)
  MEMPROF_BIND(malloc);
  MEMPROF_BIND(free);
  MEMPROF_BIND(calloc);
  MEMPROF_BIND(realloc);
  MEMPROF_BIND(memalign);
  MEMPROF_BIND(aligned_alloc);
  MEMPROF_BIND(posix_memalign);
  MEMPROF_BIND(valloc);
  MEMPROF_BIND(pvalloc);
  MEMPROF_BIND(malloc_usable_size);
  MEMPROF_BIND(mmap);
  MEMPROF_BIND(munmap);
  MEMPROF_BIND(mremap);
  MEMPROF_BIND(dlclose);
  MEMPROF_BIND(pthread_create);
  MEMPROF_BIND(execve);
  MEMPROF_BIND(execvpe);
  MEMPROF_BIND(fexecve);
  MEMPROF_BIND(execveat);
  MEMPROF_BIND(posix_spawn);
  MEMPROF_BIND(posix_spawnp);
#undef MEMPROF_BIND

  const void* plain_new = find_after_agent("_Znwm");
  if (plain_new != nullptr) find_next_operators();
  found.allocator = module_at(reinterpret_cast<void*>(found.malloc));
  found.allocator_is_libc = found.allocator == module_at(::gnu_get_libc_version());
  found.new_is_malloc =
      plain_new == nullptr || (module_at(plain_new) == found.allocator && !is_sanitized());
  found.program_has_malloc = find_in_module(*_r_debug.r_map, "malloc") != nullptr;
  in_use = found;
  errno = saved_errno;
}

}  // namespace memprof::agent
