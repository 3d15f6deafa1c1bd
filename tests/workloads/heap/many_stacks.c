// Two sites behind one wrapper, each reached through thousands of stacks. It prints how many blocks
// each allocated, and spends equal time on the last of them.

#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

// The empty statement after a call keeps its frame on the stack.
#define KEPT __attribute__((noinline, weak))
#define RETURN(call)                 \
  void* block = (call);              \
  __asm__ volatile("" ::: "memory"); \
  return block

KEPT void* xmalloc(size_t bytes);
KEPT void* make_even(void) {
  RETURN(xmalloc(64));
}
KEPT void* make_odd(void) {
  RETURN(xmalloc(64));
}

typedef void* Block;
typedef Block Hop(unsigned path, int depth);
extern Hop* const hops[8];

#define HOP(n)                                                      \
  KEPT Block hop_##n(unsigned path, int depth) {                    \
    RETURN(depth != 0 ? hops[path % 8](path / 8, depth - 1)         \
                      : ((n) % 2 == 0 ? make_even() : make_odd())); \
  }
HOP(0)
HOP(1)
HOP(2)
HOP(3)
HOP(4)
HOP(5)
HOP(6)
HOP(7)
Hop* const hops[8] = {hop_0, hop_1, hop_2, hop_3, hop_4, hop_5, hop_6, hop_7};

int main(void) {
  void* last[2] = {NULL, NULL};
  unsigned long blocks = 0;
  while (thread_seconds() < 0.3) {
    for (unsigned path = 0; path < 4096; ++path) {
      void** slot = &last[path / 512 % 2];
      free(*slot);
      *slot = hop_0(path, 4);
    }
    blocks += 2048;
  }
  spin_on(last[0], 0.15);
  spin_on(last[1], 0.15);
  printf("%lu\n", blocks);
  return 0;
}

#ifdef FROM_HEADER
// Only debug information tells that this function is a library's.
#line 1 "/usr/include/pool.h"
#endif
KEPT void* xmalloc(size_t bytes) {
  RETURN(malloc(bytes));
}
