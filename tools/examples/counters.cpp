// Two threads that never touch each other's counter. Build with -DPADDED to keep them apart.

#include <atomic>
#include <cstdio>
#include <thread>

struct alignas(64) Stats {
  std::atomic<long> hits;
#ifdef PADDED
  alignas(64) std::atomic<long> misses;
#else
  std::atomic<long> misses;
#endif
} stats;

constexpr int kRequests = 20'000'000;

[[gnu::noinline]] void count_hits() {
  for (int i = 0; i < kRequests; ++i) ++stats.hits;
}

[[gnu::noinline]] void count_misses() {
  for (int i = 0; i < kRequests; ++i) ++stats.misses;
}

int main() {
  std::thread other(count_misses);
  count_hits();
  other.join();
  std::printf("%ld requests\n", stats.hits + stats.misses);
}
