#pragma once

// What a program's time is bound by.

#include <cstdint>
#include <string_view>

#include "query/table/report.h"

namespace memprof::analysis {

enum class Bottleneck : uint8_t {
  kLatency,
  kBandwidth,
  kSharing,
  kPageFaults,
  kNotMemory,
  kUnknown
};

/// "latency", "bandwidth", "sharing", "page-faults", "not-memory" or "unknown".
std::string_view bottleneck_name(Bottleneck bottleneck);

/// Shares of a table's whole time: its cost and its page faults, and without a filter the rest of
/// the program's time in the kernel. A hardware table has only its cost.
struct TimeSplit {
  double waiting = 0;
  double faults = 0;
  double unjudged = 0;
  double kernel = 0;   ///< Other than the page faults that were recorded.
  uint64_t whole = 0;  ///< What those are shares of.
  Bottleneck bottleneck = Bottleneck::kUnknown;
  bool has_few_samples = false;
  bool is_beside_time = false;     ///< Another table is of CPU time, and has the verdict.
  bool has_one_operation = false;  ///< Only the time at loads, or at stores, was kept.
};

/// The report's query asked for waiting.
TimeSplit split_time(const query::Report& report, const query::Table& table);

}  // namespace memprof::analysis
