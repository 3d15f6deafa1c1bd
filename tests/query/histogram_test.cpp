#include "query/table/histogram.h"

#include <map>
#include <random>

#include <gtest/gtest.h>

#include "base/parallel_sort.h"

namespace memprof::query {
namespace {

using NaiveCounts = std::map<LabelId, std::map<uint32_t, Latencies::Count>>;

/// Most rows get one sample, some a few, and the first a great many.
Histogram random_histogram(std::mt19937_64& random, size_t batches, NaiveCounts& naive) {
  constexpr size_t kBatch = 5000;
  Histogram histogram(1);
  std::vector<LabelId> ids(kBatch);
  std::vector<uint64_t> latencies(kBatch);
  std::vector<uint64_t> periods(kBatch);
  for (size_t batch = 0; batch < batches; ++batch) {
    for (size_t i = 0; i < kBatch; ++i) {
      ids[i] = random() % (i % 64 == 0 ? 40'000 : 64);
      latencies[i] = i % 9 == 0 ? 0 : random() >> (24 + random() % 40);
      auto& counts = naive[ids[i]];
      periods[i] = 1 + random() % 1000;
      if (latencies[i] == 0) continue;
      Latencies::Count& count = counts[Latencies::round(latencies[i])];
      count = {Latencies::round(latencies[i]), count.samples + 1, count.weight + periods[i]};
    }
    histogram.add(ids, latencies, latencies, periods);
  }
  return histogram;
}

TEST(Histogram, CountsLatenciesAsANaiveModelDoes) {
  std::mt19937_64 random(3);
  NaiveCounts naive;
  // Enough for the log to combine its entries.
  Histogram histogram = random_histogram(random, 400, naive);
  histogram.absorb(random_histogram(random, 60, naive));
  histogram.seal();
  ASSERT_EQ(histogram.size(), naive.size());
  Latencies latencies;
  for (uint32_t row = 0; row < histogram.size(); ++row) {
    histogram.read_latencies(row, latencies);
    std::vector<Latencies::Count> expected;
    for (const auto& [latency, count] : naive.at(histogram.ids(row)[0])) {
      expected.push_back(count);
    }
    ASSERT_TRUE(latencies.counts() == expected) << row;
  }
}

TEST(Latencies, RoundedValuesAreNumberedWithoutGaps) {
  size_t rank = 0;
  for (uint64_t latency = 1; latency <= UINT32_MAX; latency += 1 + latency / 1024) {
    const size_t next = Latencies::rank_of_rounded(Latencies::round(latency));
    ASSERT_LE(next - rank, 1) << latency;
    ASSERT_EQ(Latencies::rounded_of_rank(static_cast<uint32_t>(next)), Latencies::round(latency));
    rank = next;
  }
  EXPECT_EQ(rank + 1, Latencies::kRoundedValues);
}

TEST(ParallelSort, SortsAsOneThreadDoes) {
  ::setenv("MEMPROF_THREADS", "5", 1);
  std::mt19937 random(5);
  for (const uint64_t values : {1U, 3U, 1'000'000U}) {
    std::vector<uint64_t> items(100'000);
    for (uint64_t& item : items) item = random() % values;
    std::vector<uint64_t> expected = items;
    std::ranges::sort(expected);
    parallel_sort(std::span(items), std::less());
    EXPECT_TRUE(items == expected) << values;
  }
  ::unsetenv("MEMPROF_THREADS");
}

}  // namespace
}  // namespace memprof::query
