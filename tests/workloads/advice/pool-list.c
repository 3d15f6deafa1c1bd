// A list whose nodes are allocated between texts of all lengths.

#include "common.h"

enum { kNodes = 400000 };

struct Node {
  struct Node* next;
  uint64_t value;
  char* text;
};

static struct Node* new_node(void) {
#ifdef CURED
  static struct Node *next, *end;
  if (next == end) end = (next = malloc(4096 * sizeof *next)) + 4096;
  return next++;
#else
  return malloc(sizeof(struct Node));
#endif
}

int main(void) {
  uint64_t state = 1;
  static struct Node* head;
  struct Node** link = &head;
  for (int i = 0; i < kNodes; ++i, link = &(*link)->next) {
    *link = new_node();
    **link = (struct Node){NULL, i, malloc(64 + next_random(&state) % 400)};
  }
  uint64_t sum = 0;
  for (int pass = 0; pass < 50; ++pass) {
    for (const struct Node* node = head; node != NULL; node = node->next) sum += node->value;
  }
  return finish(sum);
}
