// Three objects with a known amount of work on each, for the regression gate: a gather over
// 256 MiB, one over 64 MiB that takes about a fifth of the time, and a walk that stays in cache.
// usage: gate_objects [TABLE% [ORDERS% [RING% [TURNS]]]]
// Each percentage is of the usual work, which the three do in that many turns each.

#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kHugePage = 2 << 20, kTableWords = 32 << 20, kOrders = 1 << 20, kRingSlots = 4096 };

struct Order {
  uint64_t id;
  uint64_t price;
  char note[48];
};

static uint32_t ring[kRingSlots];

static void touch(void* block, size_t bytes) {
  if (block == NULL) abort();
  madvise(block, bytes, MADV_HUGEPAGE);
  for (size_t i = 0; i < bytes; i += 4096) ((volatile char*)block)[i] = 0;
}

static __attribute__((noinline)) uint64_t* make_table(void) {
  uint64_t* table = aligned_alloc(kHugePage, kTableWords * sizeof *table);
  touch(table, kTableWords * sizeof *table);
  return table;
}

static __attribute__((noinline)) struct Order* make_orders(void) {
  struct Order* orders = aligned_alloc(kHugePage, kOrders * sizeof *orders);
  touch(orders, kOrders * sizeof *orders);
  return orders;
}

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static __attribute__((noinline)) uint64_t gather(const uint64_t* table, uint64_t state,
                                                 long steps) {
  uint64_t sum = 0;
  for (long i = 0; i < steps; ++i) sum += table[next_random(&state) % kTableWords];
  return sum;
}

static __attribute__((noinline)) uint64_t price(const struct Order* orders, uint64_t state,
                                                long steps) {
  uint64_t sum = 0;
  for (long i = 0; i < steps; ++i) sum += orders[next_random(&state) % kOrders].price;
  return sum;
}

static __attribute__((noinline)) uint32_t walk(uint32_t slot, long steps) {
  for (long i = 0; i < steps; ++i) slot = ring[slot];
  return slot;
}

int main(int argc, char** argv) {
  long work[4] = {100, 100, 100, 1};
  for (int i = 1; i < argc && i <= 4; ++i) work[i - 1] = strtol(argv[i], NULL, 10);
  const uint64_t* table = make_table();
  const struct Order* orders = make_orders();
  for (uint32_t i = 0; i < kRingSlots; ++i) ring[i] = (i * 5 + 1) % kRingSlots;
  uint64_t sum = 0;
  const long turns = work[3];
  for (uint32_t turn = 0; turn < turns; ++turn) {
    sum += gather(table, turn, 140000 * work[0] / turns);
    sum += price(orders, turn, 50000 * work[1] / turns);
    sum += walk(turn % kRingSlots, 200000 * work[2] / turns);
  }
  printf("%llu\n", (unsigned long long)sum);
  return 0;
}
