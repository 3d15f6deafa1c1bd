#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

static inline double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/// Spends CPU time on atomic additions to a block, which are slow enough to draw the samples.
static inline void spin_on(void* block, double seconds) {
  const double end = thread_seconds() + seconds;
  while (thread_seconds() < end) {
    for (int i = 0; i < 50000; ++i) __atomic_fetch_add((uint64_t*)block, 1, __ATOMIC_SEQ_CST);
  }
}
