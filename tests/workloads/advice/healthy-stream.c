// A sweep that uses all of each line.

#include "common.h"

enum { kWords = 1 << 23 };

static uint64_t words[kWords];

int main(void) {
  for (int pass = 0; pass < 100; ++pass) {
    memset(words, pass, sizeof words);
    keep(words);
  }
  return finish(words[1]);
}
