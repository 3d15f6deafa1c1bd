#pragma once

// A program says what it knows of its own heap, a line for each claim, for a test to hold against
// what the recorder saw:   TIME_NS PID ADDRESS SIZE CALLER
// The block there has that size, and that return address in its stack. Size 0 means no block.

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

struct Allocation {
  void* start = nullptr;
  size_t size = 0;
  void* caller = nullptr;
};

[[gnu::noinline]] inline void claim(const Allocation& block, size_t offset = 0) {
  const auto now_ns = [] {
    timespec now = {};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  };
  // A microsecond's berth on either side, as an interrupt would have.
  const long time_ns = now_ns() + 1000;
  while (now_ns() < time_ns + 1000) {
  }
  char line[128];
  const int length = std::snprintf(line, sizeof(line), "%ld %d %lu %zu %lu\n", time_ns, getpid(),
                                   reinterpret_cast<uintptr_t>(block.start) + offset, block.size,
                                   reinterpret_cast<uintptr_t>(block.caller));
  if (write(STDOUT_FILENO, line, length) != length) _exit(1);
}

inline void claim_nothing_at(const Allocation& block, size_t offset = 0) {
  claim({block.start}, offset);
}

/// Calls `allocate` in a frame of its own.
template <class Allocate>
[[gnu::noinline]] Allocation made_by(size_t size, Allocate allocate) {
  void* start = allocate();
  asm volatile("" : "+r"(start));
  return {start, size, __builtin_return_address(0)};
}

inline Allocation from_malloc(size_t size) {
  return made_by(size, [size] { return std::malloc(size); });
}

inline void require(bool condition) {
  if (!condition) _exit(1);
}

using Cases = std::map<std::string, void (*)()>;
Cases budget_cases();
Cases lifecycle_cases();
/// Allocates a block, claims it, and with HEAP_CASES_SPIN set works on it for a while.
extern "C" void last_block();
