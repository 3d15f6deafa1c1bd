#pragma once

#include <string>
#include <vector>

#include "gate/verdict.h"
#include "render/writers/grid.h"

namespace memprof::render {

std::string verdict_text(const gate::Verdict& verdict, const TextStyle& style);
std::string verdict_markdown(const gate::Verdict& verdict);
std::string verdict_json(const gate::Verdict& verdict);
/// A line for each finding.
std::string verdict_csv(const gate::Verdict& verdict);
/// A test case for each finding. An inconclusive one is an error, not a failure; it is skipped if
/// it is only open because a regression ended the runs.
std::string verdict_junit(const gate::Verdict& verdict);

// These are raw: each rendering escapes them.

/// "pass", "regression" or "inconclusive".
std::string_view outcome_name(gate::Outcome outcome);
/// "REGRESSION: " and the worst finding's sentence, and so on.
std::string verdict_headline(const gate::Verdict& verdict);
std::string finding_sentence(const gate::Finding& finding);
/// What to blame, the figures, and what would settle it, each as "Word: text".
std::vector<std::string> finding_details(const gate::Finding& finding,
                                         const gate::Verdict& verdict);
/// What the verdict rests on.
std::vector<std::string> verdict_notes(const gate::Verdict& verdict);

}  // namespace memprof::render
