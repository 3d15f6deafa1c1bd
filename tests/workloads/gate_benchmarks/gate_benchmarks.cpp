// Two benchmarks. With SLOW in the environment, one of them reads eight times as much.

#include <cstdint>
#include <cstdlib>
#include <vector>

#include <benchmark/benchmark.h>

namespace {

uint64_t read_scattered(const std::vector<uint64_t>& words, uint64_t state, size_t count) {
  for (size_t i = 0; i < count; ++i) state = state * 6364136223846793005 + words[state >> 43];
  return state;
}

void read_ledger(benchmark::State& run) {
  const std::vector<uint64_t> ledger(1 << 21, 1);
  const size_t count = std::getenv("SLOW") != nullptr ? 800 : 100;
  uint64_t state = 1;
  for ([[maybe_unused]] const auto turn : run)
    benchmark::DoNotOptimize(state = read_scattered(ledger, state, count));
}

void read_index(benchmark::State& run) {
  const std::vector<uint64_t> index(1 << 21, 3);
  uint64_t state = 1;
  for ([[maybe_unused]] const auto turn : run)
    benchmark::DoNotOptimize(state = read_scattered(index, state, 100));
}

BENCHMARK(read_ledger)->MinTime(0.05);
BENCHMARK(read_index)->MinTime(0.05);

}  // namespace
