// Counts go to random places in a large table.

#include <sys/mman.h>

#include "common.h"

enum { kSlots = 1 << 25 };

int main(void) {
  uint64_t* table = calloc(kSlots, sizeof *table);
#ifdef CURED
  madvise((char*)table - (uintptr_t)table % 4096, kSlots * sizeof *table, MADV_HUGEPAGE);
#endif
  uint64_t state = 1;
  for (int i = 0; i < 90000000; ++i) table[next_random(&state) % kSlots] ^= i;
  const int status = finish(table[7]);
  free(table);
  return status;
}
