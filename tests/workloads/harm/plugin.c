// Built twice, with another name for RUN.

#include <stdlib.h>
#include <string.h>

enum { kBlockBytes = 1 << 16 };

void discard(void* block) {
  free(block);
}

__attribute__((noinline)) void use(void* block) {
  volatile long* words = block;
  unsigned long state = 1;
  for (long i = 0; i < 60000000; ++i) {
    state = state * 6364136223846793005UL + 1;
    words[state >> 51] += 1;
  }
}

void RUN(void* unused) {  // NOLINT(readability-identifier-naming)
  (void)unused;
  void* block = memset(malloc(kBlockBytes), 1, kBlockBytes);
  use(block);
  free(block);
}
