#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "query/keys/keys.h"

namespace memprof::query {

/// Whether `pattern` is all of `label`, with `*` for any text and `?` for any one byte. Brackets
/// stand for themselves, because names such as [heap] have them.
bool matches_glob(std::string_view pattern, std::string_view label);

struct Condition {
  const Key* key = nullptr;
  std::string pattern;
};

/// "KEY=VALUE". Throws UsageError.
Condition parse_condition(std::string_view text);

struct MinimumWeight {
  uint64_t value = 0;
  LatencyUnit unit = LatencyUnit::kNone;  ///< kNone takes the unit of each event.
};

/// "100", "100cyc" or "40ns". Throws UsageError.
MinimumWeight parse_minimum_weight(std::string_view text);

/// Which samples to look at: those for which all of this holds.
struct Filter {
  std::vector<Condition> conditions;
  std::optional<MinimumWeight> minimum_weight;

  bool empty() const { return conditions.empty() && !minimum_weight; }
  ColumnSet columns() const;
  naming::Detail detail() const;
  /// Throws if the recording cannot be judged by it.
  void check(const profile::Profile& profile) const;
};

/// Applies a filter to one thread's views of one profile.
class Sieve {
 public:
  explicit Sieve(const Filter& filter) : filter_(filter), verdicts_(filter.conditions.size()) {}

  /// The view has the filter's columns.
  void apply(profile::View& view);

 private:
  const Filter& filter_;
  std::vector<HashMap<LabelId, bool>> verdicts_;
  std::vector<LabelId> ids_;
  std::vector<uint8_t> wanted_;
};

}  // namespace memprof::query
