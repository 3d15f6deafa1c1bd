#pragma once

// The definitions that the program would have called without the agent.

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

#include "agent/core/symbols.h"

namespace memprof::agent {

struct Next {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*valloc)(size_t);
  void* (*pvalloc)(size_t);
  size_t (*malloc_usable_size)(void*);
  void* (*mmap)(void*, size_t, int, int, int, off_t);
  int (*munmap)(void*, size_t);
  void* (*mremap)(void*, size_t, size_t, int, ...);
  int (*dlclose)(void*);
  int (*pthread_create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  int (*execve)(const char*, char* const*, char* const*);
  int (*execvpe)(const char*, char* const*, char* const*);
  int (*fexecve)(int, char* const*, char* const*);
  int (*execveat)(int, const char*, char* const*, char* const*, int);
  using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                    const posix_spawnattr_t*, char* const*, char* const*);
  Spawn* posix_spawn;
  Spawn* posix_spawnp;

  const void* allocator;  ///< The module that defines malloc.
  bool allocator_is_libc;
  /// operator new is the allocator's own, which would not call malloc, or there is none.
  bool new_is_malloc;
  /// The executable has its own malloc, which takes precedence over the agent's.
  bool program_has_malloc;
  bool ready;
};

extern constinit Next next_functions;
void find_next_functions();

inline const Next& next() {
  if (!next_functions.ready) [[unlikely]] {
    find_next_functions();
  }
  return next_functions;
}

/// Whether the program carries a sanitizer, whose runtime must have the heap to itself.
bool is_sanitized();

/// Where the loader's allocations go while it works for the agent. Such blocks are never freed.
extern constinit std::byte private_heap[65536];
inline bool is_private(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(private_heap) <
         sizeof(private_heap);
}

/// Looks up every operator new and delete.
void find_next_operators();

}  // namespace memprof::agent
