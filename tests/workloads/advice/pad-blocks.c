// Each thread counts in a small block of its own, and the blocks are neighbours.

#include <pthread.h>

#include "common.h"

struct Tally {
  uint64_t hits;
};

static void* count(void* tally) {
  for (int i = 0; i < 30000000; ++i)
    __atomic_fetch_add(&((struct Tally*)tally)->hits, 1, __ATOMIC_RELAXED);
  return NULL;
}

int main(void) {
  static struct Tally* tallies[3];
  for (int i = 0; i < 3; ++i) {
#ifdef CURED
    tallies[i] = aligned_alloc(64, 64);
#else
    tallies[i] = malloc(sizeof(struct Tally));
#endif
    tallies[i]->hits = 0;
  }
  // Of three neighbours, two share a line.
  const int first = (uintptr_t)tallies[0] / 64 == (uintptr_t)tallies[1] / 64 ? 0 : 1;
  pthread_t other;
  pthread_create(&other, NULL, count, tallies[first]);
  count(tallies[first + 1]);
  pthread_join(other, NULL);
  return finish(tallies[1]->hits);
}
