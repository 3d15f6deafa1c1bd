#include "render/views/verdict.h"

#include <array>

#include <fmt/core.h>

#include "render/views/diff.h"
#include "render/wording/explanation.h"
#include "render/wording/finding.h"
#include "render/wording/gate.h"
#include "render/wording/names.h"

namespace memprof::render {
namespace {

using gate::Finding;
using gate::Outcome;

constexpr size_t kShownFindings = 10;
constexpr query::Limits kShownChanges = {.top = 10, .least_share = 0.005};

Node finding_row(const Finding& finding) {
  constexpr std::array<std::string_view, 5> kMeasures = {"none", "growth", "share", "cost",
                                                         "latency"};
  Node row = {{{"verdict", outcome_name(finding.outcome)},
               {"message", finding_sentence(finding)},
               {"rule", text_or_null(finding.rule)},
               {"place", text_or_null(finding.place)},
               {"subject", subject_text(finding.subject)},
               {"object", text_or_null(finding.object.label())},
               {"field", text_or_null(finding.field.label())},
               {"line", text_or_null(finding.line.label())},
               {"detail", text_or_null(detail_sentence(finding.detail))},
               {"event", text_or_null(finding.event)},
               {"unit", text_or_null(finding.unit)}}};
  row.add("region", text_or_null(finding.subject.region))
      .add("cause", text_or_null(finding_cause(finding)))
      .add("advice", text_or_null(finding_advice(finding)));
  const std::string_view measure = kMeasures.at(static_cast<size_t>(finding.measure));
  if (finding.measure == Finding::Measure::kNone) {
    row.show("measure", measure);
  } else {
    row.add("measure", measure)
        .add("value", finding.value)
        .add("interval", interval_value(finding.interval))
        .add("limit", finding.limit);
  }
  if (finding.measure == Finding::Measure::kGrowth) {
    row.add("before", finding.before)
        .add("after", finding.after)
        .add("correction", finding.correction)
        .add("moved", finding.moved);
  }
  if (finding.runs_needed != 0) row.add("runs_needed", finding.runs_needed);
  if (finding.baseline_runs_needed != 0) {
    row.add("baseline_runs_needed", finding.baseline_runs_needed);
  }
  return row;
}

/// Tells people of the findings that did not pass.
void say_troubles(Node& root, const gate::Verdict& verdict) {
  std::vector<Bullet> bullets;
  size_t troubles = 0;
  for (const Finding& finding : verdict.findings) {
    // Beside a regression, the findings that are merely open are noise.
    const bool is_noise = finding.outcome == Outcome::kOpen && verdict.outcome == Outcome::kFail;
    if (finding.outcome == Outcome::kPass || is_noise) continue;
    if (++troubles <= kShownFindings) bullets.push_back(finding_bullet(finding, verdict));
  }
  root.say(troubles != 0 ? Prose(std::move(bullets))
                         : Paragraph{{verdict_headline(verdict)}, Ink::kGreen});
  if (troubles <= kShownFindings) return;
  root.say(
      Paragraph{{fmt::format("And {} more; --format json has all.", troubles - kShownFindings)}});
}

}  // namespace

Result verdict_result(const gate::Verdict& verdict) {
  const std::vector<std::string> notes = verdict_notes(verdict);
  const auto& comparison = verdict.comparison;
  Result result = versioned_result();
  Node& root = result.root;
  root.add("verdict", outcome_name(verdict.outcome))
      .add("source", source_name(verdict.source))
      .add("runs", verdict.runs)
      .add("paired", verdict.paired)
      .add("reference_ratio", verdict.reference_ratio)
      .add("notes", array_of(notes))
      .add("findings", list_of(verdict.findings, finding_row))
      .add("diff", comparison ? diff_result(*comparison, {}).root : Value(), Audience::kPrograms);
  say_troubles(root, verdict);
  if (comparison) root.show("largest_changes", diff_result(*comparison, kShownChanges).root);
  root.say(Paragraph{notes});

  result.title = fmt::format("memprof: {}", outcome_name(verdict.outcome));
  result.sheet = {{"findings"},
                  {"verdict", "rule", "place", "subject", "object", "field", "line", "event",
                   "unit", "detail", "measure", "value", "limit", "region"}};
  return result;
}

}  // namespace memprof::render
