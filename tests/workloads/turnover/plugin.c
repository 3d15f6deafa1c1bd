#include <stdlib.h>

__attribute__((visibility("default"))) char TABLE[256 << 10] __attribute__((aligned(16)));

__attribute__((visibility("default"))) void* SITE(size_t size) {
  void* block = malloc(size);
  __asm__ volatile("" : "+r"(block));
  return block;
}
