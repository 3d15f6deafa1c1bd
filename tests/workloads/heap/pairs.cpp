// usage: heap_pairs THREADS PAIRS
// Calls malloc and free PAIRS times in all, twenty frames deep, and prints the seconds it took.
// Four sites take turns at random, with the same sizes and so the same addresses, and 1,024 blocks
// a thread are live. Only the blocks of site_0 are ever written, by `touch`: a sample of that
// function with another site is a wrong one.

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Block = void*;

#define SITE(n)                                              \
  extern "C" [[gnu::noinline]] Block site_##n(size_t size) { \
    Block block = std::malloc(size);                         \
    asm volatile("" : "+r"(block) : "r"(n));                 \
    return block;                                            \
  }
SITE(0)
SITE(1)
SITE(2)
SITE(3)

extern "C" [[gnu::noinline]] void touch(void* block) {
  for (int i = 0; i < 16; ++i)
    __atomic_fetch_add(static_cast<uint64_t*>(block), 1, __ATOMIC_SEQ_CST);
}

namespace {

void churn(long pairs) {
  constexpr std::array kSites = {site_0, site_1, site_2, site_3};
  std::array<void*, 1024> live = {};
  uint64_t random = 1;
  for (long i = 0; i < pairs; ++i) {
    random = random * 6364136223846793005 + 1442695040888963407;
    void*& slot = live[random >> 54];
    const size_t site = (random >> 40) % kSites.size();
    std::free(slot);
    slot = kSites[site](16 + (random >> 32) % 8 * 16);
    if (site == 0) touch(slot);
  }
  for (void* block : live) std::free(block);
}

[[gnu::noinline]] void descend(int frames, long pairs) {
  frames == 0 ? churn(pairs) : descend(frames - 1, pairs);
  asm volatile("");
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const long threads = std::atol(arguments[1]);
  const long pairs = std::atol(arguments[2]) / threads;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> others;
    for (long i = 1; i < threads; ++i) others.emplace_back(descend, 16, pairs);
    descend(16, pairs);
  }
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  std::printf("seconds %f\n", spent.count());
}
