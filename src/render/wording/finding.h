#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate/verdict.h"
#include "render/writers/result.h"

namespace memprof::render {

/// "pass", "regression" or "inconclusive".
std::string_view outcome_name(gate::Outcome outcome);
/// The worst finding's sentence, or how many passed.
std::string verdict_summary(const gate::Verdict& verdict);
/// "REGRESSION: " and that summary, and so on.
std::string verdict_headline(const gate::Verdict& verdict);
/// What the verdict rests on.
std::vector<std::string> verdict_notes(const gate::Verdict& verdict);

std::string finding_sentence(const gate::Finding& finding);
/// What to blame, the figures, and what would settle it, each as "Word: text".
std::vector<std::string> detail_lines(const gate::Finding& finding, const gate::Verdict& verdict);
/// That sentence and those details, in their parts.
Bullet finding_bullet(const gate::Finding& finding, const gate::Verdict& verdict);

/// Empty for a pass or a regression.
std::string why_inconclusive(const gate::Finding& finding);

}  // namespace memprof::render
