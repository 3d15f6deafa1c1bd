// A std::list that is built in the holes of a fragmented heap.

#include <array>
#include <list>
#include <memory>
#include <memory_resource>
#include <vector>

#include "common.h"

int main() {
  constexpr size_t kCount = 600'000;
  std::vector<std::unique_ptr<std::array<char, 24>>> litter(2 * kCount);
  for (auto& one : litter) one = std::make_unique<std::array<char, 24>>();
  uint64_t state = 1;
  for (size_t i = 0; i < 2 * kCount; ++i) litter[next_random(&state) % kCount * 2].reset();
#ifdef CURED
  std::pmr::monotonic_buffer_resource pool;
  std::pmr::list<uint64_t> prices(&pool);
#else
  std::list<uint64_t> prices;
#endif
  for (size_t i = 0; i < kCount * 3 / 4; ++i) prices.push_back(i);
  uint64_t sum = 0;
  for (int pass = 0; pass < 10; ++pass) {
    for (const uint64_t price : prices) sum += price;
  }
  return finish(sum);
}
