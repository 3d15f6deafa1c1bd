// gate_deadline READS [marked]: serves requests of that many reads for 200 ms, and prints how many.

#include <memprof/annotate.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t table[1 << 21];

static long now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int main(int count, char** arguments) {
  const long reads = strtol(arguments[1], NULL, 10);
  uint64_t state = 1;
  long served = 0;
  memset(table, 1, sizeof table);
  if (count > 2) memprof_begin_region("serve");
  for (const long end = now_ms() + 200; now_ms() < end; ++served) {
    for (long i = 0; i < reads; ++i) state = state * 6364136223846793005 + table[state >> 43];
  }
  if (count > 2) {
    memprof_add_work((size_t)served);
    memprof_end_region();
  }
  printf("served %ld requests\n", served);
  return state == 0;
}
