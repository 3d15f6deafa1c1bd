#pragma once

// On a hybrid CPU, the same work costs more on a small core, and shows in that core's own tables.
// So costs change when the scheduler places a program otherwise.

#include <optional>

#include "analysis/compare/survey.h"

namespace memprof::analysis {

/// The share of a run's CPU time that it spent on small cores; empty unless the CPU is hybrid and
/// the timer ran.
std::optional<double> time_on_small_cores(const profile::Profile& profile,
                                          const query::Filter& filter);

/// The same for a survey, by its samples if it has no better figure.
std::optional<double> small_core_share(const Survey& survey);

/// The most that a move between kinds of core could have done to the costs of a table.
struct CoreMove {
  // Factors of at least 1, and infinite if the two tables cannot be compared at all.
  double raised = 1;
  double lowered = 1;
  bool is_marginal = false;  ///< The table is of cores that neither side ran on to speak of.

  /// Whether it could have turned the one cost into the other.
  bool explains(double before, double after) const;
};

CoreMove core_move(const Survey& before, const Survey& after, const SurveyTable& was,
                   const SurveyTable& is);

}  // namespace memprof::analysis
