// Two threads, each with a counter of its own: side by side, or with "padded" a line apart.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static _Alignas(128) struct Tally {
  atomic_long hits;
  atomic_long misses;
  char gap[112];
  atomic_long padded_misses;
} tally;

static void* count(void* counter) {
  struct timespec used = {0};
  while (used.tv_sec == 0 && used.tv_nsec < 300000000) {
    for (int i = 0; i < 100000; ++i) atomic_fetch_add((atomic_long*)counter, 1);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
  return NULL;
}

int main(int argc, char** argv) {
  const int padded = argc > 1 && strcmp(argv[1], "padded") == 0;
  pthread_t other;
  if (pthread_create(&other, NULL, count, padded ? &tally.padded_misses : &tally.misses) != 0)
    return 1;
  count(&tally.hits);
  return pthread_join(other, NULL);
}
