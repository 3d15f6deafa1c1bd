// Two lists, one after the other at the same addresses. Prints the first's share of the walking.

#include <stdio.h>
#include <stdlib.h>

#include "workloads/heap/spin.h"

#define NODES 50000

struct Node {
  struct Node* next;
  long payload[7];
};

static struct Node* nodes[NODES];

static struct Node* link_at_random(void) {
  for (long i = 0; i < NODES; ++i) nodes[i * 7919 % NODES]->next = nodes[(i + 1) * 7919 % NODES];
  return nodes[0];
}

__attribute__((noinline)) static struct Node* build_first(void) {
  for (int i = 0; i < NODES; ++i) nodes[i] = malloc(sizeof(struct Node));
  return link_at_random();
}

__attribute__((noinline)) static struct Node* build_second(void) {
  for (int i = NODES; i-- > 0;) nodes[i] = malloc(sizeof(struct Node));
  return link_at_random();
}

__attribute__((noinline)) static double walk_and_free(struct Node* node, double seconds) {
  const double start = thread_seconds();
  while (thread_seconds() < start + seconds) {
    for (int i = 0; i < 4 * NODES; ++i) node = ((volatile struct Node*)node)->next;
  }
  const double spent = thread_seconds() - start;
  for (int i = 0; i < NODES; ++i) free(nodes[i]);
  return spent;
}

int main(void) {
  struct Node* list = build_first();
  const uintptr_t middle = (uintptr_t)nodes[NODES / 2];
  const double first = walk_and_free(list, 0.6);
  list = build_second();
  int is_reused = 0;
  for (int i = 0; i < NODES; ++i) is_reused |= (uintptr_t)nodes[i] == middle;
  const double second = walk_and_free(list, 0.2);
  printf("%f\n", first / (first + second));
  return !is_reused;
}
