#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "query/identity/pattern.h"
#include "query/keys/directory.h"
#include "query/keys/keys.h"

namespace memprof::query {

struct Condition {
  const Key* key = nullptr;
  std::string pattern;
  bool is_negated = false;

  /// As it is typed.
  std::string text() const;
};

/// "KEY=VALUE" or "KEY!=VALUE". Throws UsageError.
Condition parse_condition(std::string_view text);

struct MinimumWeight {
  uint64_t value = 0;
  LatencyUnit unit = LatencyUnit::kNone;  ///< kNone takes the unit of each event.
};

/// "100", "100cyc" or "40ns". Throws UsageError.
MinimumWeight parse_minimum_weight(std::string_view text);

/// From a recording's first sample, as the key `time` counts. The end is not in it.
struct TimeRange {
  uint64_t start_ns = 0;
  uint64_t end_ns = UINT64_MAX;

  /// In seconds: "1.5,3", or "1.5," without an end.
  std::string text() const;
};

/// "START,END", of which either may be left out. Throws UsageError.
TimeRange parse_time_range(std::string_view text);

// Remedies for a source that has not measured something. `Filter::check` throws them, and notes
// repeat them.
std::string_view how_to_measure_in_hardware(Source source);
std::string_view how_to_measure_latency(Source source);

/// Which samples to look at: those for which all of this holds.
struct Filter {
  std::vector<Condition> conditions;
  std::optional<MinimumWeight> minimum_weight;
  std::optional<TimeRange> time;
  bool skips_own_time = false;

  bool empty() const { return conditions.empty() && !minimum_weight && !time && !skips_own_time; }
  ColumnSet columns() const;
  naming::Detail detail() const;
  /// Throws if the recording cannot be judged by it.
  void check(const profile::Profile& profile) const;
};

/// Applies a filter to one thread's views of one profile.
class Sieve {
 public:
  Sieve(const Filter& filter, const Directory& directory)
      : filter_(filter), directory_(directory), verdicts_(filter.conditions.size()) {}

  /// The view has the filter's columns.
  void apply(profile::View& view);

 private:
  const Filter& filter_;
  const Directory& directory_;
  std::vector<HashMap<LabelId, bool>> verdicts_;
  std::vector<LabelId> ids_;
  std::vector<uint8_t> wanted_;
};

}  // namespace memprof::query
