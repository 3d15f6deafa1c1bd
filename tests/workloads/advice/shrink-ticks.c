// A scan reads every field of a struct that is half holes.

#include "common.h"

enum { kTicks = 1 << 21 };

struct Tick {
#ifdef CURED
  long price, size;
  char side, venue, flags;
#else
  char side;
  long price;
  char venue;
  long size;
  char flags;
#endif
};

int main(void) {
  struct Tick* ticks = malloc(kTicks * sizeof *ticks);
  memset(ticks, 1, kTicks * sizeof *ticks);
  uint64_t sum = 0;
  for (int pass = 0; pass < 100; ++pass) {
    keep(ticks);
    for (int i = 0; i < kTicks; ++i)
      sum += ticks[i].price + ticks[i].size + (ticks[i].side ^ ticks[i].venue ^ ticks[i].flags);
  }
  free(ticks);
  return finish(sum);
}
