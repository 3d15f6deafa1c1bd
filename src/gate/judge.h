#pragma once

#include "analysis/compare/survey.h"
#include "analysis/sharing/sharing.h"
#include "gate/budget.h"
#include "gate/verdict.h"

namespace memprof::gate {

/// What a verdict rests on. The surveys were grouped as the budget asks.
struct Evidence {
  const analysis::Survey* before = nullptr;  ///< Null without a baseline.
  const analysis::Survey* after = nullptr;
  bool paired = false;  ///< The runs of the two took turns.
  /// Runs are added for as long as the verdict is open, which gives chance more than one try.
  bool sequential = false;
  std::vector<analysis::Sharing> sharing;  ///< Of each new run, if the budget asks about it.
};

/// Throws if the two surveys cannot be compared.
Verdict judge(const Budget& budget, const Evidence& evidence);

/// Gives the first regressions their explanations, from one of the new runs.
void explain(Verdict& verdict, const profile::Profile& run, const query::Filter& filter);

/// Whether more runs could change the verdict, or which row it names first.
bool is_worth_more_runs(const Verdict& verdict);

}  // namespace memprof::gate
