#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace memprof::query {

/// Sums over samples. They are whole numbers, so the order of adding cannot change a result.
/// A histogram has one for each row, so it is kept to one cache line.
struct SampleTotals {
  __extension__ using Wide = unsigned __int128;

  Wide cost_squares = 0;  ///< The sampling variance of `cost`.
  uint64_t samples = 0;
  uint64_t cost = 0;
  uint64_t weight_sum = 0;   ///< perf's figure: the sum of max(latency, 1).
  uint64_t latency_sum = 0;  ///< Each latency times its sample's `latency_weight`.
  // With Query::with_waiting. Both are parts of `cost`; see Judgement.
  uint64_t waiting_cost = 0;
  uint64_t unjudged_cost = 0;

  /// A latency counts as much as the period of its sample, so that a stretch of the run which was
  /// sampled more densely does not count for more. The caps keep a product within 64 bits.
  static constexpr uint64_t latency_weight(uint64_t period) {
    return std::clamp<uint64_t>(period, 1, UINT32_MAX);
  }
  static constexpr uint64_t capped(uint64_t latency) {
    return std::min<uint64_t>(latency, UINT32_MAX);
  }

  void add(uint64_t sample_cost, uint64_t latency, uint64_t weight) {
    cost_squares += Wide{sample_cost} * sample_cost;
    ++samples;
    cost += sample_cost;
    weight_sum += latency + (latency == 0 ? 1 : 0);
    latency_sum += capped(latency) * weight;
  }
  SampleTotals& operator+=(const SampleTotals& other);
};

struct Totals : SampleTotals {
  uint64_t fault_cost = 0;  ///< Kernel nanoseconds. Page faults count in nothing else here.

  Totals& operator+=(const Totals& other);
  Totals& operator-=(const Totals& other);
};

/// How often each latency was seen. Samples that have none, which is latency 0, are left out.
class Latencies {
 public:
  struct Count {
    uint32_t latency = 0;
    uint64_t samples = 0;
    uint64_t weight = 0;  ///< The sum of their Totals::latency_weight.

    bool operator==(const Count&) const = default;
  };

  /// Exact below 1024; above, to within 0.4%, which bounds the memory of a row.
  static constexpr uint32_t round(uint64_t latency) {
    if (latency < 1024) return static_cast<uint32_t>(latency);
    const auto capped = static_cast<uint32_t>(Totals::capped(latency));
    const auto dropped = static_cast<unsigned>(std::bit_width(capped)) - 9;
    return capped >> dropped << dropped;
  }

  /// Numbers the results of `round` in order, from 0 to kRoundedValues - 1.
  static constexpr size_t rank_of_rounded(uint32_t rounded) {
    if (rounded < 1024) return rounded;
    const auto dropped = static_cast<unsigned>(std::bit_width(rounded)) - 9;
    return 256 * (dropped + 1) + (rounded >> dropped);
  }
  static constexpr uint32_t rounded_of_rank(uint32_t rank) {
    return rank < 1024 ? rank : (256 + rank % 256) << (rank / 256 - 2);
  }
  static constexpr size_t kRoundedValues = 256 * (23 + 1) + 512;

  /// Each of `counts` converts to a Count. They may come in any order, and name a latency more than
  /// once.
  template <class Counts>
  void assign(const Counts& counts) {
    counts_.clear();
    for (const auto& count : counts) counts_.push_back(static_cast<Count>(count));
    std::ranges::sort(counts_, {}, &Count::latency);
    combine_equals();
  }
  Latencies& operator+=(const Latencies& other);

  bool empty() const { return counts_.empty(); }
  uint64_t samples() const;
  uint64_t weight() const;
  /// How many samples of equal weight would tell as much as these do (Kish's effective size).
  double effective_samples() const;
  /// The smallest latency that `percent` of the weight does not exceed. Not for an empty one.
  uint32_t percentile(double percent) const;
  /// By rising latency.
  const std::vector<Count>& counts() const { return counts_; }

 private:
  void combine_equals();

  std::vector<Count> counts_;
};

}  // namespace memprof::query
