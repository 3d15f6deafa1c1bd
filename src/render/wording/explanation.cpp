#include "render/wording/explanation.h"

#include <algorithm>

#include <fmt/core.h>

#include "render/wording/advice.h"
#include "render/wording/waiting.h"

namespace memprof::render {

using gate::Finding;
using gate::Outcome;

std::string finding_cause(const Finding& finding) {
  if (finding.outcome == Outcome::kOpen && !has_detail(finding.detail))
    return "The runs vary too much to tell whether it is within its limit.";
  const analysis::Consultation* known = finding.explanation.get();
  if (known == nullptr || !known->advising.table) return {};
  std::string text = bottleneck_sentences(known->report.tables[*known->advising.table],
                                          known->advising.split, nullptr);
  const auto uses = analysis::object_uses(known->uses);
  if (const auto use = uses.find(finding.object); use != uses.end())
    text += " Its use: " + use_sentence(use->second);
  return text;
}

std::string finding_advice(const Finding& finding) {
  if (finding.explanation == nullptr || has_detail(finding.detail)) return {};
  const std::vector<analysis::Advice>& items = finding.explanation->advising.items;
  auto best = std::ranges::find(items, finding.object, &analysis::Advice::object);
  if (best == items.end()) best = items.begin();
  if (best == items.end()) return {};
  const AdviceText text = advice_text(*best, no_source);
  return fmt::format("{} for {}. {} {}", advice_name(best->kind), text.subject, text.evidence,
                     text.change);
}

}  // namespace memprof::render
