#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace memprof::analysis {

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
};

/// How often each latency was seen. Samples that have none, which is latency 0, are left out.
class Latencies {
 public:
  using Count = std::pair<uint32_t, uint64_t>;

  /// Exact below 1024; above, to within 0.4%, which bounds the memory of a row.
  static constexpr uint32_t round(uint64_t latency) {
    if (latency < 1024) return static_cast<uint32_t>(latency);
    const auto capped = static_cast<uint32_t>(latency < UINT32_MAX ? latency : UINT32_MAX);
    const auto dropped = static_cast<unsigned>(std::bit_width(capped)) - 9;
    return capped >> dropped << dropped;
  }

  Latencies() = default;
  /// `counts` need not be sorted, and may name a latency more than once.
  explicit Latencies(std::vector<Count> counts);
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

}  // namespace memprof::analysis
