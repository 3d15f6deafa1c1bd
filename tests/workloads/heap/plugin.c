#include <stdlib.h>

void* plugin_allocate(size_t size, void** caller) {
  volatile char frame[FRAME_BYTES];
  frame[size % 8] = 0;
  *caller = __builtin_return_address(0);
  char* block = malloc(size);
  return block + frame[size % 8];
}
