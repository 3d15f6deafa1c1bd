#pragma once

// What the programs in this folder share. Each takes a scenario's name, and prints what it notices.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
  if (!(condition)) dprintf(2, "line %d: %s\n", __LINE__, #condition), _exit(1)

#define SCENARIO(name) \
  if (argc >= 2 && strcmp(argv[1], #name) == 0) return name(argv + 2), 0

/// The status of a scenario that this machine cannot run.
#define CANNOT_RUN 77

/// Takes several scheduler ticks, with no system call and next to no stack.
static inline void work(void) {
  static volatile long table[1 << 12];
  unsigned long state = 1;
  for (long i = 0; i < 25000000; ++i) {
    state = state * 6364136223846793005UL + 1;
    table[state >> 52] += 1;
  }
}

static inline void churn(long pairs) {
  for (long i = 0; i < pairs; ++i) {
    void* volatile block = malloc(16 + i % 200);
    free(block);
  }
}

static inline void say(const char* text) {
  REQUIRE(write(1, text, strlen(text)) > 0);
}
