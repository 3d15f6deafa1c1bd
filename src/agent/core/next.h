#pragma once

// The definitions that the program would have called without the agent, and the parts of the C
// library that the agent cannot link against. It links only against what glibc 2.17 and musl both
// have, so that it loads everywhere; the rest is looked up by name, and may be null.

#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "agent/core/symbols.h"

namespace memprof::agent {

/// The functions that glibc also exports with the prefix `__libc_`.
struct Allocator {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*valloc)(size_t);
  void* (*pvalloc)(size_t);
};

struct Next {
  using Strings = char* const*;
  using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                    const posix_spawnattr_t*, Strings, Strings);

  Allocator plain;
  bool ready;
  Allocator prefixed;
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  size_t (*malloc_usable_size)(void*);
  void* (*mmap)(void*, size_t, int, int, int, off_t);
  int (*munmap)(void*, size_t);
  void* (*mremap)(void*, size_t, size_t, int, ...);
  void* (*shmat)(int, const void*, int);
  int (*shmdt)(const void*);
  int (*execve)(const char*, Strings, Strings);
  int (*execvpe)(const char*, Strings, Strings);
  int (*fexecve)(int, Strings, Strings);
  Spawn* posix_spawn;
  Spawn* posix_spawnp;
  int (*system)(const char*);
  FILE* (*popen)(const char*, const char*);
  int (*wordexp)(const char*, void*, int);
  int (*prctl)(int, ...);
  int (*mlockall)(int);
  int (*setrlimit)(int, const void*);
  int (*prlimit)(pid_t, int, const void*, void*);
  int (*sigaction)(int, const struct sigaction*, struct sigaction*);
  sighandler_t (*signal)(int, sighandler_t);

  /// The C library's own, in case the program fakes its clock.
  int (*clock_gettime)(clockid_t, timespec*);
  int (*find_object)(uint64_t, void*);  ///< _dl_find_object, from glibc 2.35.
  /// __libc_single_threaded, from glibc 2.32; before that, a constant 0.
  const char* single_threaded;

  const link_map* glibc;      ///< Null under another C library.
  const link_map* allocator;  ///< The module that defines malloc.
  bool allocator_is_libc;
  /// operator new is the allocator's own, which may not call malloc.
  bool allocator_has_new;
  /// The executable has its own malloc, which takes precedence over the agent's.
  bool program_has_malloc;
  /// The dynamic loader's code.
  uint64_t loader_start;
  uint64_t loader_bytes;
};

extern constinit Next next_functions;
void find_next_functions();

inline const Next& next() {
  if (!next_functions.ready) [[unlikely]] {
    find_next_functions();
  }
  return next_functions;
}

/// A function that before glibc 2.34 is in libpthread or libdl, which may be loaded at any time.
template <class Function>
class LateFunction {
 public:
  constexpr explicit LateFunction(const char* name) : name_(name) {}

  /// Null as long as no module defines it.
  Function* get() {
    Function* found = address_;
    if (found != nullptr) return found;
    found = reinterpret_cast<Function*>(find_after_agent(name_).address());
    // `follow_direct_bindings` may have made the symbol lead back to the agent meanwhile.
    Function* none = nullptr;
    return address_.compare_exchange_strong(none, found) ? found : none;
  }

 private:
  const char* name_;
  std::atomic<Function*> address_ = nullptr;
};

inline constinit LateFunction<void*(const char*, int)> next_dlopen("dlopen");
inline constinit LateFunction<void*(long, const char*, int)> next_dlmopen("dlmopen");
inline constinit LateFunction<void*(void*, const char*)> next_dlsym("dlsym");
inline constinit LateFunction<int(void*)> next_dlclose("dlclose");
inline constinit LateFunction<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)>
    next_pthread_create("pthread_create");
inline constinit LateFunction<int(pthread_t*, int (*)(void*), void*)> next_thrd_create(
    "thrd_create");
inline constinit LateFunction<int(pthread_t)> next_pthread_cancel("pthread_cancel");

/// Whether the program carries a sanitizer, whose runtime must have the heap to itself.
bool is_sanitized();

/// Where the loader's allocations go while it works for the agent. Such blocks are never freed.
extern constinit std::byte private_heap[65536];
inline bool is_private(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(private_heap) <
         sizeof(private_heap);
}

/// Looks up every operator new and delete, and hides the agent's where there is no other.
void find_next_operators();

}  // namespace memprof::agent
