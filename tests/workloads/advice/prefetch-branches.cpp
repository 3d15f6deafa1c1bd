// What is looked up decides a long piece of work, which no predictor can learn.

#include <vector>

#include "common.h"

int main() {
  constexpr size_t kVisits = 4'000'000;
  constexpr size_t kAhead = 16;
  std::vector<uint32_t> levels(1 << 25);
  std::vector<uint32_t> visits(kVisits + kAhead);
  uint64_t state = 1;
  for (uint32_t& level : levels) level = static_cast<uint32_t>(next_random(&state));
  for (uint32_t& visit : visits) visit = static_cast<uint32_t>(next_random(&state) % levels.size());
  uint64_t score = 0;
  for (size_t i = 0; i < kVisits; ++i) {
#ifdef CURED
    __builtin_prefetch(&levels[visits[i + kAhead]]);
#endif
    const uint32_t visit = visits[i];
    for (uint32_t bits = levels[visit] & 0xffff; bits != 0; bits &= bits - 1)
      score = score * 31 + bits;
  }
  return finish(score);
}
