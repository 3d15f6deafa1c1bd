#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/advice/advice.h"
#include "analysis/compare/comparison.h"
#include "gate/detail.h"

namespace memprof::gate {

/// From best to worst.
enum class Outcome : uint8_t {
  kPass,
  kUnjudged,  ///< No number of runs would settle it; Finding::detail says why.
  kOpen,      ///< Too noisy so far.
  kFail,
};

/// What a finding is about: a row, the samples that a limit selects, or else the whole program.
struct Subject {
  std::vector<query::Identity> row;
  std::vector<query::Condition> conditions;
  bool is_all_rows = false;  ///< The sum of the rows that max_growth covers.
  std::string region;        ///< Empty unless all of that is within one.
};

/// What one rule says about one row, or about all that it selects.
struct Finding {
  enum class Measure : uint8_t {
    kNone,
    kGrowth,   ///< `value` and `limit` are fractions of `before`.
    kShare,    ///< From 0 to 1.
    kCost,     ///< Of a run, in `unit`.
    kLatency,  ///< In `unit`.
  };

  Outcome outcome = Outcome::kPass;
  std::string rule;   ///< The budget's word for it, such as "max_growth".
  std::string place;  ///< "budget.toml:12"; empty for a default.
  Subject subject;
  std::string event;
  std::string unit;

  Measure measure = Measure::kNone;
  std::optional<double> value;                 ///< Empty for the growth of a row that is new.
  std::optional<analysis::Interval> interval;  ///< 95%, of `value`.
  double limit = 0;
  // For growth: the mean cost of a run, as measured, and what `after` was divided by to allow for
  // the runner's memory speed.
  double before = 0;
  double after = 0;
  double correction = 1;
  double moved = 0;  ///< What it has taken over from other rows, which is added to `before`.
  bool is_for_unit_of_work = false;
  double whole_before = 0;  ///< The cost of all the rows beside it.

  // Where most of the growth or cost lies; empty if that is not known.
  query::Identity object;
  query::Identity field;
  query::Identity line;
  Detail detail;  ///< Why it cannot be judged, or the remedy.
  /// For a regression: what a new run waits for in its region, and the advice on that.
  std::shared_ptr<const analysis::Consultation> explanation;

  // For an open finding: the runs that would settle it if the figures stay as they are. 0 if it is
  // too close to its limit, and for the baseline if that has enough.
  size_t runs_needed = 0;
  size_t baseline_runs_needed = 0;
};

struct Verdict {
  Outcome outcome = Outcome::kPass;  ///< The worst of the findings'.
  std::vector<Finding> findings;     ///< Worst first.
  Source source = Source::kOther;
  size_t runs = 0;
  bool paired = false;  ///< Old and new builds took turns.
  /// The memory reference's time now, over the baseline's; empty unless both measured it.
  std::optional<double> reference_ratio;
  std::optional<analysis::Comparison> comparison;  ///< Empty without a baseline.
  /// The spread between runs, as a share of the cost, if single runs left it to be assumed.
  std::optional<double> assumed_spread;
  /// Where the budget sets a max_growth that no baseline was given for.
  std::string idle_growth_place;
};

}  // namespace memprof::gate
