// Each request gets a fresh buffer.

#include "common.h"

enum { kBytes = 48 << 20 };

int main(void) {
  uint64_t sum = 0;
  for (int request = 0; request < 16; ++request) {
#ifdef CURED
    static char* buffer;
    if (buffer == NULL) buffer = malloc(kBytes);
#else
    char* buffer = malloc(kBytes);
#endif
    memset(buffer, request, kBytes);
    keep(buffer);
    sum += buffer[request];
#ifndef CURED
    free(buffer);
#endif
  }
  return finish(sum);
}
