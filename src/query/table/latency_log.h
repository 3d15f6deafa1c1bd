#pragma once

#include <span>
#include <utility>
#include <vector>

#include "base/large_vector.h"
#include "base/prefetch.h"
#include "query/table/totals.h"

namespace memprof::query {

/// How often each of many rows saw each latency, in one list. Its length follows the number of
/// different pairs, not of samples.
class LatencyLog {
 public:
  /// `latency` is not 0.
  void count(uint32_t row, uint64_t latency, uint64_t weight) {
    const uint16_t rank = rank_of(latency);
    Entry& recent = recent_[place_of(row, rank)];
    if (recent.row != row || recent.rank != rank || recent.samples == UINT16_MAX) {
      retire(std::exchange(recent, {row, rank}));
    }
    ++recent.samples;
    recent.weight += weight;
  }

  void prefetch(uint32_t row, uint64_t latency) const {
    memprof::prefetch(&recent_[place_of(row, rank_of(latency))]);
  }

  /// Takes over another log's counts. `rows` says what each of its rows is called here.
  void absorb(LatencyLog other, std::span<const uint32_t> rows);

  /// Ends the counting.
  void seal(size_t row_count);
  /// After `seal`.
  void read(uint32_t row, Latencies& out) const;

 private:
  struct Entry {
    uint32_t row = 0;
    uint16_t rank = 0;  ///< Latencies::rank_of_rounded
    uint16_t samples = 0;
    uint64_t weight = 0;

    explicit operator Latencies::Count() const {
      return {Latencies::rounded_of_rank(rank), samples, weight};
    }
  };

  static constexpr unsigned kRecentBits = 15;
  static constexpr size_t kLeastToCombine = 1 << 20;

  static uint16_t rank_of(uint64_t latency) {
    return static_cast<uint16_t>(Latencies::rank_of_rounded(Latencies::round(latency)));
  }
  static size_t place_of(uint32_t row, uint16_t rank) {
    // A row's usual latencies are close to each other, and so share cache lines.
    return ((row * 0x9e3779b9U >> (32 - kRecentBits)) + rank) % (1 << kRecentBits);
  }
  void retire(const Entry& entry);
  void group_by_row(size_t row_count);
  void combine_equals();

  std::vector<Entry> recent_ = std::vector<Entry>(1 << kRecentBits);  ///< Counted while they recur.
  LargeVector<Entry> entries_;
  LargeVector<size_t> starts_;  ///< By row, into `entries_` once they are grouped.
  size_t combine_at_ = kLeastToCombine;
};

}  // namespace memprof::query
