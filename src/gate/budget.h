#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "query/keys/filter.h"

namespace memprof::gate {

inline constexpr size_t kMaxBudgetBytes = 256 << 10;
inline constexpr size_t kMaxBudgetLimits = 256;
/// Tables and arrays nest no deeper than this, and a line's key has no more parts.
inline constexpr size_t kMaxBudgetDepth = 256;

/// One maximum in a [[limit]].
struct Bound {
  enum class Kind : uint8_t { kGrowth, kShare, kLocked, kRemote, kCost, kLatency, kWaiting };

  Kind kind = Kind::kGrowth;
  std::string rule;   ///< Its word in the file.
  std::string place;  ///< "budget.toml:12"
  double most = 0;    ///< A fraction, or else in `unit`.
  std::string unit;
  double percentile = 0;
};

/// Bounds on the samples that some conditions select, taken together.
struct Limit {
  std::string place;
  query::Keys keys;                   ///< None selects the whole program.
  std::vector<std::string> patterns;  ///< One for each key.
  bool optional = false;              ///< It is no fault if it selects nothing.
  std::vector<Bound> bounds;

  /// Whether it selects a row that has `identities` under `row_keys`. Not if these lack one of
  /// `keys`.
  bool selects(const query::Keys& row_keys, std::span<const query::Identity> identities) const;
  /// Whether it can select anything in a region; an empty name is the whole run.
  bool selects_region(const std::string& region) const;
  /// The keys that it takes to judge one of its bounds.
  query::Keys keys_for(const Bound& bound) const;
  std::vector<query::Condition> conditions() const;
};

struct Budget {
  query::Keys sort = query::parse_keys("object");
  double max_growth = 0.15;
  std::string growth_place;  ///< Empty if the file does not set it.
  double ignore_below = 0.02;
  std::string sharing_place;  ///< Of no_false_sharing; empty if that is not asked for.
  std::vector<Limit> limits;

  /// How runs must be grouped for the growth rules, which is what a baseline holds.
  std::vector<query::Keys> growth_groupings() const;
  /// Those, and what the other rules need.
  std::vector<query::Keys> groupings() const;
  /// Whether a rule is about what only a PMU measures.
  bool needs_hardware() const;
};

/// Whether a rule under these keys, or a bound with a unit, is about what only a PMU measures.
bool needs_hardware(const query::Keys& keys, const Bound& bound = {});

/// What a finding is traced to: object, field and source line.
const query::Keys& blame_keys();
/// `keys`, with `key` at the end unless it is among them.
query::Keys with_key(query::Keys keys, const query::Key& key);

/// Reads TOML. Throws an Error that starts with `name` and the line.
Budget parse_budget(std::string_view bytes, const std::string& name);

}  // namespace memprof::gate
