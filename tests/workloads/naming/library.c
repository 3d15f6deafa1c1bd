// A shared library with a symbol of each awkward sort.

#include <stdlib.h>

long library_table[1 << 20];
__thread long library_counter;

__attribute__((noinline)) static long hidden_walk(long rounds) {
  long at = 0;
  for (long round = 0; round < rounds; ++round) {
    at = (at * 1103515245 + 12345 + ((volatile long*)library_table)[at]) & ((1 << 20) - 1);
  }
  return at;
}

long __internal_walk(long rounds) {
  library_counter += rand();
  return hidden_walk(rounds) + 1;
}
long library_walk(long rounds) __attribute__((weak, alias("__internal_walk")));

__asm__(".pushsection .text\n.globl unsized\nunsized: nop\nnop\nret\n.popsection");
