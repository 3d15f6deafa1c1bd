// A chase through a large global.

#include <sys/mman.h>

#include "common.h"

enum { kLinks = 1 << 25 };

static _Alignas(4096) uint32_t links[kLinks];

int main(void) {
#ifdef CURED
  madvise(links, sizeof links, MADV_HUGEPAGE);
#endif
  for (uint32_t i = 0; i < kLinks; ++i) links[i] = (i * 1664525U + 1013904223U) % kLinks;
  keep(links);
  uint32_t at = 0;
  for (int i = 0; i < 3000000; ++i) at = links[at];
  return finish(at);
}
