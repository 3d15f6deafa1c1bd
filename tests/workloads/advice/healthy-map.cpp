// A small map, which stays in the caches.

#include <map>

#include "common.h"

int main() {
  std::map<uint64_t, uint64_t> counts;
  uint64_t state = 1;
  for (int i = 0; i < 5'000'000; ++i) ++counts[next_random(&state) % 300];
  return finish(counts[1]);
}
