#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <vector>

namespace memprof::query {

/// Sums over samples. They are whole numbers, so the order of adding cannot change a result.
struct Totals {
  __extension__ using Wide = unsigned __int128;

  Wide cost_squares = 0;  ///< The sampling variance of `cost`.
  uint64_t samples = 0;
  uint64_t cost = 0;
  uint64_t weight_sum = 0;  ///< perf's figure: the sum of max(latency, 1).
  uint64_t latency_sum = 0;

  void add(uint64_t sample_cost, uint64_t latency) {
    cost_squares += Wide{sample_cost} * sample_cost;
    ++samples;
    cost += sample_cost;
    weight_sum += latency + (latency == 0 ? 1 : 0);
    latency_sum += latency;
  }
  Totals& operator+=(const Totals& other);
  Totals& operator-=(const Totals& other);
};

/// How often each latency was seen. Samples that have none, which is latency 0, are left out.
class Latencies {
 public:
  struct Count {
    uint32_t latency = 0;
    uint64_t samples = 0;

    bool operator==(const Count&) const = default;
  };

  /// Exact below 1024; above, to within 0.4%, which bounds the memory of a row.
  static constexpr uint32_t round(uint64_t latency) {
    if (latency < 1024) return static_cast<uint32_t>(latency);
    const auto capped = static_cast<uint32_t>(latency < UINT32_MAX ? latency : UINT32_MAX);
    const auto dropped = static_cast<unsigned>(std::bit_width(capped)) - 9;
    return capped >> dropped << dropped;
  }

  /// Numbers the results of `round` in order, from 0 to kRoundedValues - 1.
  static constexpr size_t rank_of_rounded(uint32_t rounded) {
    if (rounded < 1024) return rounded;
    const auto dropped = static_cast<unsigned>(std::bit_width(rounded)) - 9;
    return 256 * (dropped + 1) + (rounded >> dropped);
  }
  static constexpr size_t kRoundedValues = 256 * (23 + 1) + 512;

  /// Each of `counts` has a `latency` and `samples`. They may come in any order, and name a latency
  /// more than once.
  template <class Counts>
  void assign(const Counts& counts) {
    counts_.clear();
    for (const auto& count : counts) counts_.push_back({count.latency, count.samples});
    std::ranges::sort(counts_, {}, &Count::latency);
    combine_equals();
  }
  Latencies& operator+=(const Latencies& other);

  bool empty() const { return counts_.empty(); }
  uint64_t samples() const;
  /// The smallest latency that `percent` of the samples do not exceed. Not for an empty one.
  uint32_t percentile(double percent) const;
  /// By rising latency.
  const std::vector<Count>& counts() const { return counts_; }

 private:
  void combine_equals();

  std::vector<Count> counts_;
};

}  // namespace memprof::query
