#include "agent/core/next.h"

#include <dlfcn.h>

#include "agent/core/process.h"

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_init();
[[gnu::weak, gnu::visibility("default")]] void __hwasan_init();
[[gnu::weak, gnu::visibility("default")]] void __lsan_init();
[[gnu::weak, gnu::visibility("default")]] void __msan_init();
[[gnu::weak, gnu::visibility("default")]] void __tsan_init();
}

/// The agent keeps out of a sanitised program, which would refuse to run behind a preloaded
/// library. This is for one that was started behind its back; it passes everything through there.
MEMPROF_INTERPOSE const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

/// Not exported. It keeps the agent's clock from a program that defines or preloads a false one.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return memprof::agent::next().clock_gettime(clock, time);
}
// The C++ library's headers declare it as visible, which an attribute cannot undo.
asm(".hidden clock_gettime");

namespace memprof::agent {

constinit Next next_functions = {};
MEMPROF_LARGE alignas(16) constinit std::byte private_heap[65536] = {};

namespace {

constinit size_t private_bytes_used = 0;

void* allocate_privately(size_t size) {
  if (size >= sizeof(private_heap) - private_bytes_used) return nullptr;
  void* block = private_heap + private_bytes_used;
  private_bytes_used += (size + 15) & ~size_t{15};
  return block;
}

template <class Function>
void bind_to(Function*& function, const ExportedSymbol& definition) {
  function = reinterpret_cast<Function*>(definition.address());
}

void* load_library(const char* name) {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  void* (*open)(const char*, int) = next_dlopen.get();
  if (open == nullptr) {
    // Without libdl, there is what glibc uses to load its own modules.
    bind_to(open, find_after_agent("__libc_dlopen_mode"));
    return open == nullptr ? nullptr : open(name, kFlags);
  }
  void* handle = open(name, kFlags);
  char* (*error)() = nullptr;
  bind_to(error, find_after_agent("dlerror"));
  // The first call fetches a failure's message, and the second releases it.
  while (error() != nullptr) {
  }
  return handle;
}

}  // namespace

const link_map* open_library(const char* name) {
  const Allocator real = next().plain;
  const Mode before = process.own->mode.exchange(Mode::kOff);
  Allocator& in_use = next_functions.plain;
  in_use.malloc = allocate_privately;
  in_use.calloc = [](size_t count, size_t size) { return allocate_privately(count * size); };
  in_use.realloc = nullptr;
  void* handle = load_library(name);
  in_use = real;
  process.own->mode.store(before);
  return static_cast<link_map*>(handle);  // That is what glibc's handles are.
}

bool is_sanitized() {
  return __asan_init || __hwasan_init || __lsan_init || __msan_init || __tsan_init;
}

// The first hook to be called comes here, before there can be a second thread.
void find_next_functions() {
  Next& found = next_functions;
#define MEMPROF_BIND(name)                            \
  bind_to(found.plain.name, find_after_agent(#name)); \
  bind_to(found.prefixed.name, find_after_agent("__libc_" #name))
  MEMPROF_BIND(malloc);
  MEMPROF_BIND(free);
  MEMPROF_BIND(calloc);
  MEMPROF_BIND(realloc);
  MEMPROF_BIND(memalign);
  MEMPROF_BIND(valloc);
  MEMPROF_BIND(pvalloc);
#undef MEMPROF_BIND
#define MEMPROF_BIND(name) bind_to(found.name, find_after_agent(#name))
  MEMPROF_BIND(aligned_alloc);
  MEMPROF_BIND(posix_memalign);
  MEMPROF_BIND(malloc_usable_size);
  MEMPROF_BIND(mmap);
  MEMPROF_BIND(munmap);
  MEMPROF_BIND(mremap);
  MEMPROF_BIND(shmat);
  MEMPROF_BIND(shmdt);
  MEMPROF_BIND(execve);
  MEMPROF_BIND(execvpe);
  MEMPROF_BIND(fexecve);
  MEMPROF_BIND(posix_spawn);
  MEMPROF_BIND(posix_spawnp);
  MEMPROF_BIND(system);
  MEMPROF_BIND(popen);
  MEMPROF_BIND(wordexp);
  MEMPROF_BIND(prctl);
  MEMPROF_BIND(mlockall);
  MEMPROF_BIND(setrlimit);
  MEMPROF_BIND(prlimit);
  MEMPROF_BIND(sigaction);
  MEMPROF_BIND(signal);
#undef MEMPROF_BIND
  next_dlopen.get();
  next_dlmopen.get();
  next_dlsym.get();
  next_dlclose.get();
  next_pthread_create.get();
  next_thrd_create.get();
  next_pthread_cancel.get();

  const link_map& executable = executable_module();
  found.glibc = find_from(&executable, "gnu_get_libc_version").module;
  bind_to(found.clock_gettime, find_from(found.glibc, "clock_gettime"));
  bind_to(found.find_object, find_from(found.glibc, "_dl_find_object"));
  // From the start of the list: the C library updates the executable's copy, if it has one.
  bind_to(found.single_threaded, find_from(&executable, "__libc_single_threaded"));
  if (found.single_threaded == nullptr) found.single_threaded = "";
  if (const link_map* loader = find_after_agent("_rtld_global").module) {
    found.loader_start = loader->l_addr;
    found.loader_bytes = reinterpret_cast<uintptr_t>(loader->l_ld) - loader->l_addr;
  }

  found.allocator = find_after_agent("malloc").module;
  found.allocator_is_libc = found.allocator == found.glibc;
  found.allocator_has_new = find_after_agent("_Znwm").module == found.allocator;
  found.program_has_malloc = find_in_module(executable, "malloc").symbol != nullptr;
  found.ready = true;
  find_next_operators();
}

}  // namespace memprof::agent
