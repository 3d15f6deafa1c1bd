#include "race.h"

struct alignas(128) Stats {
  volatile long hits;
  alignas(kApart) volatile long misses;
} stats;

[[gnu::noinline]] void count_hit(int /*lane*/) {
  stats.hits = stats.hits + 1;
}
[[gnu::noinline]] void count_miss(int /*lane*/) {
  stats.misses = stats.misses + 1;
}

int main() {
  race<count_hit, count_miss>();
}
