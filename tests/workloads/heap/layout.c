// Prints where its blocks lie, relative to the first, and which descriptor is the first free one.

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void* idle(void* argument) {
  return argument;
}

int main(void) {
  char* const heap_end = sbrk(0);
  void* blocks[6];
  for (int i = 0; i < 6; i += 2) {
    blocks[i] = malloc(24 + 100 * i);
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) != 0 || pthread_join(thread, NULL) != 0) return 1;
    blocks[i + 1] = aligned_alloc(64, 128);
  }
  for (int i = 0; i < 6; ++i) printf("%ld\n", (long)((intptr_t)blocks[i] - (intptr_t)heap_end));
  printf("descriptor %d, loader error %d\n", dup(1), dlerror() != NULL);
  return 0;
}
