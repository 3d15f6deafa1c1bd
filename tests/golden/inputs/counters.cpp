// Two threads that never touch each other's counter. Build with -DPADDED to keep them apart.

#include <atomic>
#include <chrono>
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
  const auto began = std::chrono::steady_clock::now();
  std::thread other(count_misses);
  count_hits();
  other.join();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
  std::printf("%ld requests, in %.0f ms\n", stats.hits + stats.misses, took.count());
}
