// Slow arithmetic over a large array.

#include "common.h"

enum { kWords = 1 << 22 };

static uint64_t words[kWords];

int main(void) {
  uint64_t hash = 1;
  for (int pass = 0; pass < 20; ++pass) {
    for (int i = 0; i < kWords; ++i)
      words[i] = hash = (hash ^ words[i] ^ hash >> 29) * 0x9e3779b97f4a7c15 % 1000000007;
  }
  return finish(hash);
}
