// usage: heap_churn THREADS PAIRS
// Each thread does nothing but call malloc and free, PAIRS times. Prints the seconds it took.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

[[gnu::noinline]] void churn(long pairs) {
  for (long i = 0; i < pairs; ++i) {
    void* block = std::malloc(16 + i % 8 * 16);
    asm volatile("" : : "r"(block) : "memory");
    std::free(block);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads;
    for (long i = std::atol(arguments[1]); i != 0; --i) {
      threads.emplace_back(churn, std::atol(arguments[2]));
    }
  }
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  std::printf("seconds %f\n", spent.count());
}
