// Each value that is looked up is then hashed at length.

#include "common.h"

enum { kSlots = 1 << 24, kKeys = 3000000, kAhead = 16 };

int main(void) {
  uint64_t* table = malloc(kSlots * sizeof *table);
  uint32_t* keys = calloc(kKeys + kAhead, sizeof *keys);
  uint64_t state = 1;
  memset(table, 1, kSlots * sizeof *table);
  for (int i = 0; i < kKeys; ++i) keys[i] = next_random(&state) % kSlots;
  keep(table);
  uint64_t sum = 0;
  for (int i = 0; i < kKeys; ++i) {
#ifdef CURED
    __builtin_prefetch(&table[keys[i + kAhead]]);
#endif
    uint64_t hash = table[keys[i]];
    for (int round = 0; round < 24; ++round) hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
    sum += hash;
  }
  free(keys);
  free(table);
  return finish(sum);
}
