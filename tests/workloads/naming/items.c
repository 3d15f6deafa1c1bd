// One walk over structs, through an inlined function. It is built and packaged in many ways.

#include <stdlib.h>

struct Item {
  long key;
  char note[112];
  long next;
};

static inline long follow(const struct Item* items, long at) {
  return items[at].next;
}

__attribute__((noinline)) long walk(const struct Item* items, long steps) {
  long at = 0;
  while (steps-- > 0) at = follow(items, at);
  return at;
}

int main(int count, char** arguments) {
  (void)arguments;
  return (int)walk(calloc(count, sizeof(struct Item)), 100000000);
}
