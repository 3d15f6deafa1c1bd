// Each frame is made in a vector of its own.

#include <numeric>
#include <vector>

#include "common.h"

int main() {
  uint64_t sum = 0;
  for (uint32_t frame = 0; frame < 16; ++frame) {
#ifdef CURED
    static std::vector<uint32_t> pixels;
    pixels.resize(10'000'000);
#else
    std::vector<uint32_t> pixels(10'000'000);
#endif
    std::iota(pixels.begin(), pixels.end(), frame);
    keep(pixels.data());
    sum += pixels.back();
  }
  return finish(sum);
}
