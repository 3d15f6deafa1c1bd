#pragma once

// How rules become findings. A rule fails only if its excess is beyond doubt, and passes only if a
// much larger value is ruled out; between the two it is open.

#include <functional>
#include <optional>
#include <vector>

#include "gate/judge.h"

namespace memprof::gate {

/// The chance that a value which is a whole margin over its limit passes.
inline constexpr double kPassTail = 0.05;
/// That margin, as a share of the cost or the limit.
inline constexpr double kPassMargin = 0.15;
/// Between runs, as a share of a cost, where a single run cannot show it.
inline constexpr double kAssumedSpread = 0.10;

struct Standard {
  double fail_tail = 0;  ///< The chance that a value which is just at its limit fails.
  // To ask what more runs with the same figures would show; fewer than there are change nothing.
  double runs = 0;
  double baseline_runs = 0;
};

/// A finding whose outcome waits until it is known how many are tested at once.
struct Trial {
  Finding finding;
  std::function<Outcome(const Standard&)> decide;  ///< Empty if the finding has its outcome.
};

/// A bound that cannot be judged.
Trial unjudged(const Limit& limit, const Bound& bound, Detail why);

/// Why a key says nothing about a table; empty if it does.
std::optional<Unmeasured> why_unknown(const analysis::SurveyTable& table, const query::Keys& keys,
                                      const query::Key* ignored = nullptr);

/// Whether a table of the new runs judges a rule. Where the timer ran beside the hardware, that is
/// the hardware's for what it alone measures, and otherwise the timer's, as on any other machine.
bool is_witness(const Evidence& evidence, const analysis::SurveyTable& table,
                const query::Keys& keys, const Bound* ceiling = nullptr);

/// The budget's own max_growth, for each row and for their sum. It needs a baseline.
void try_growth(const Budget& budget, const Evidence& evidence, std::vector<Trial>& trials);
/// A limit's max_growth.
void try_growth(const Budget& budget, const Limit& limit, const Bound& bound,
                const Evidence& evidence, std::vector<Trial>& trials);
/// Any other bound.
void try_ceiling(const Limit& limit, const Bound& bound, const Evidence& evidence,
                 std::vector<Trial>& trials);

/// no_false_sharing, by a vote of the runs that could tell.
Finding judge_sharing(const Budget& budget, std::span<const analysis::Sharing> runs);

using RowTest = std::function<bool(std::span<const query::Identity> row)>;

/// Names the object, field and line that grew most, or without `tables.before` cost or waited most,
/// within the rows under `keys` that pass the test.
void blame(const Evidence& evidence, const analysis::TablePair& tables, const query::Keys& keys,
           const RowTest& within, Finding& finding, bool by_waiting = false);

/// The memory reference's time now, over the baseline's.
std::optional<double> reference_ratio(const Evidence& evidence);

}  // namespace memprof::gate
