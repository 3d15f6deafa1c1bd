#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perf/plan/pmu.h"

namespace memprof::perf {

/// A hardware event to sample. What is empty is left to the planner.
struct EventSpec {
  const Pmu* pmu = nullptr;
  std::string name;
  perf_event_attr codes = {};  ///< Only its three `config` words count.
  bool has_threshold = false;  ///< The user's own `ldlat` is among the codes.
  std::optional<uint32_t> precise_level;
  std::optional<uint64_t> period;
  std::optional<uint64_t> frequency_hz;
  bool user = false;  ///< If neither is set, whatever is permitted.
  bool kernel = false;
};

/// Parses an argument of -e: perf's `pmu/term=value,alias/modifiers`, `alias:modifiers` and
/// `rCODE:modifiers`, and libpfm4's names, with commas between events. An event that does not name
/// its PMU is for each that has it. The result points into `pmus`. Throws UsageError.
std::vector<EventSpec> parse_events(std::string_view text, const std::vector<Pmu>& pmus);

}  // namespace memprof::perf
