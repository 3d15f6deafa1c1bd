// Two threads add to one total.

#include <pthread.h>

#include "common.h"

static uint64_t total;

static void* count(void* unused) {
#ifdef CURED
  uint64_t own = 0;
  for (int i = 0; i < 30000000; ++i) __atomic_fetch_add(&own, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&total, own, __ATOMIC_RELAXED);
#else
  for (int i = 0; i < 30000000; ++i) __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);
#endif
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, count, NULL);
  count(NULL);
  pthread_join(other, NULL);
  return finish(total);
}
