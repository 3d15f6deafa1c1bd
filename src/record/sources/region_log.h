#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/wire/wire.h"
#include "base/hash.h"
#include "model/recording.h"
#include "record/sources/benchmarks.h"

namespace memprof::record {

/// Makes regions of the agent's marks.
class RegionLog {
 public:
  static constexpr size_t kMostSpans = 1 << 22;
  static constexpr size_t kMostRegions = 4096;

  /// A thread's marks come in order.
  void add(uint32_t pid, uint32_t tid, const wire::MarkMessage& mark, std::string_view name);
  /// Some marks never came, so no region can be trusted.
  void give_up() { is_whole_ = false; }

  /// The library's timer ran for exactly a result's CPU time, which tells its readings from the
  /// others. Returns how many of the results have been placed so.
  size_t add_benchmarks(std::span<const BenchmarkResult> results);
  /// Adds the regions, and the work outside them. Those that are still open end now.
  void finish(Run& run);

 private:
  struct ThreadMarks {
    std::vector<size_t> open;  ///< Regions, innermost last.
    uint64_t since_ns = 0;
    std::optional<wire::MarkMessage> timer_start;
  };
  struct TimerRun {
    WorkRegion::Span span;
    uint64_t cpu_ns = 0;
  };

  size_t region_named(std::string_view name);
  void end_span(uint32_t pid, uint32_t tid, ThreadMarks& thread, uint64_t time_ns);

  std::vector<WorkRegion> regions_;
  std::map<std::string, size_t, std::less<>> indices_;
  HashMap<std::pair<uint32_t, uint32_t>, ThreadMarks> threads_;
  std::vector<TimerRun> timer_runs_;
  size_t spans_ = 0;
  double other_work_ = 0;
  bool is_whole_ = true;
};

}  // namespace memprof::record
