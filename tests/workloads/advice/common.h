#pragma once

// NOLINTBEGIN(modernize-deprecated-headers): it is for C too.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

static inline uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

/// Keeps the compiler from merging or dropping the accesses on either side.
static inline void keep(const void* data) {
  __asm__ volatile("" : : "r"(data) : "memory");
}

static inline int finish(uint64_t result) {
  return printf("%lu\n", result) < 0;
}
