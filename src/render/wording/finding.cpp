#include "render/wording/finding.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "render/wording/explanation.h"
#include "render/wording/gate.h"
#include "render/wording/names.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using gate::Finding;
using gate::Outcome;
using gate::Verdict;
using Measure = Finding::Measure;

std::string measured_text(const Finding& finding, double value) {
  if (finding.measure == Measure::kGrowth) return signed_percent(value);
  if (finding.measure == Measure::kShare) return format_percent(value);
  if (finding.measure == Measure::kLatency) return fmt::format("{:.0f} {}", value, finding.unit);
  return format_cost(value, finding.unit) + (finding.unit == "ns" ? "" : " " + finding.unit);
}

std::string what_was_found(const Finding& finding) {
  if (!finding.value || (finding.moved > 0 && finding.before < finding.moved * 1e-9))
    return fmt::format("is new, and costs {}", format_cost(finding.after, finding.unit));
  const std::string value = measured_text(finding, *finding.value);
  const std::string_view kind = std::string_view(finding.rule).substr(finding.rule.find('_') + 1);
  if (finding.measure == Measure::kGrowth) {
    return fmt::format("costs {} {}{}", format_percent(std::abs(*finding.value)),
                       *finding.value < 0 ? "less" : "more",
                       finding.is_for_unit_of_work ? " for each unit of work" : "");
  }
  if (finding.measure == Measure::kLatency)
    return fmt::format("has a {} latency of {}", kind, value);
  if (kind == "waiting") {
    return fmt::format("waits for {} {}", value,
                       finding.measure == Measure::kCost ? "a run" : "of the cost");
  }
  if (finding.measure == Measure::kCost)
    return fmt::format("costs {} {}", value,
                       finding.is_for_unit_of_work ? "for each unit of work" : "a run");
  if (kind == "share") return fmt::format("has {} of the cost", value);
  if (kind == "false_sharing") return fmt::format("has {} of the cost in false sharing", value);
  return fmt::format("has {} of the cost in {} accesses", value, kind);
}

std::string what_would_settle(const Finding& finding, const Verdict& verdict) {
  if (finding.runs_needed == 0)
    return "another limit: it is too close to this one for any number of runs";
  if (finding.baseline_runs_needed != 0) {
    return fmt::format("about {} runs, and a baseline of {} (memprof baseline --repeat {})",
                       finding.runs_needed, finding.baseline_runs_needed,
                       finding.baseline_runs_needed);
  }
  return fmt::format("about {} runs, not {} (--repeat {})", finding.runs_needed, verdict.runs,
                     finding.runs_needed);
}

/// What follows the finding's subject.
std::string claim_of(const Finding& finding) {
  if (finding.measure == Measure::kNone) return ": ";
  return fmt::format(" {} (limit {})", what_was_found(finding),
                     measured_text(finding, finding.limit));
}

Bullet::Details finding_details(const Finding& finding, const Verdict& verdict) {
  Bullet::Details lines;
  const auto add = [&](std::string_view word, const std::string& text) {
    if (!text.empty()) lines.emplace_back(word, text);
  };
  const std::vector<query::Identity>& row = finding.subject.row;
  if (row.size() != 1 || !row[0].covers(finding.object)) add("Object", finding.object.label());
  add("Field", finding.field.label());
  add("Line", finding.line.label());
  if (finding.measure == Measure::kGrowth) {
    const std::string corrected =
        fmt::format(", or {} at the baseline's memory speed",
                    format_cost(finding.after / finding.correction, finding.unit));
    add("Cost", fmt::format("{} before, {} now{}", format_cost(finding.before, finding.unit),
                            format_cost(finding.after, finding.unit),
                            finding.correction != 1 ? corrected : ""));
  }
  if (finding.moved > finding.after / 100)
    add("Moved", format_cost(finding.moved, finding.unit) +
                     " of it came from other rows, and is not counted");
  if (finding.interval) {
    add("95% interval", measured_text(finding, finding.interval->low) + " to " +
                            measured_text(finding, finding.interval->high));
  }
  if (is_hardware(verdict.source)) add("Event", finding.event);
  if (!finding.place.empty()) add("Rule", finding.rule + " at " + finding.place);
  if (finding.measure != Measure::kNone) add("Advice", detail_sentence(finding.detail));
  add("Cause", finding_cause(finding));
  add("Advice", finding_advice(finding));
  if (verdict.outcome == Outcome::kOpen && finding.outcome == Outcome::kOpen &&
      (finding.runs_needed != 0 || !has_detail(finding.detail))) {
    add("Needs", what_would_settle(finding, verdict));
  }
  return lines;
}

}  // namespace

std::string_view outcome_name(Outcome outcome) {
  if (outcome == Outcome::kPass) return "pass";
  return outcome == Outcome::kFail ? "regression" : "inconclusive";
}

std::string verdict_summary(const Verdict& verdict) {
  if (verdict.outcome != Outcome::kPass) return finding_sentence(verdict.findings.front());
  const auto is_of_clock = [](const analysis::Caveat& caveat) {
    return std::holds_alternative<analysis::AgainstTheClock>(caveat);
  };
  const bool may_be_blind =
      verdict.comparison && std::ranges::any_of(verdict.comparison->warnings, is_of_clock);
  return fmt::format(
      "{} within the budget{}",
      verdict.findings.size() == 1 ? "1 check is"
                                   : fmt::format("{} checks are", verdict.findings.size()),
      may_be_blind ? ", but the program seems to run against the clock; state its work with --work"
                   : "");
}

std::string verdict_headline(const Verdict& verdict) {
  return upper_case(outcome_name(verdict.outcome)) + ": " + verdict_summary(verdict);
}

Bullet finding_bullet(const Finding& finding, const Verdict& verdict) {
  Bullet bullet = {.tag = std::string(outcome_name(finding.outcome)),
                   .subject = subject_text(finding.subject),
                   .claim = claim_of(finding),
                   .details = finding_details(finding, verdict),
                   .ink = finding.outcome == Outcome::kFail ? Ink::kRed : Ink::kYellow};
  if (finding.measure == Measure::kNone) bullet.quote = detail_sentence(finding.detail);
  return bullet;
}

std::string finding_sentence(const Finding& finding) {
  return subject_text(finding.subject) + claim_of(finding) +
         (finding.measure == Measure::kNone ? detail_sentence(finding.detail) : "");
}

std::vector<std::string> detail_lines(const Finding& finding, const Verdict& verdict) {
  std::vector<std::string> lines;
  for (const auto& [word, text] : finding_details(finding, verdict)) {
    lines.push_back(fmt::format("{}: {}", word, text));
  }
  return lines;
}

std::string why_inconclusive(const Finding& finding) {
  if (finding.outcome == Outcome::kPass || finding.outcome == Outcome::kFail) return "";
  if (finding.outcome == Outcome::kUnjudged || !finding.interval ||
      std::holds_alternative<gate::Gap>(finding.detail)) {
    return has_detail(finding.detail) ? detail_sentence(finding.detail)
                                      : "there are too few samples to tell";
  }
  if (finding.interval->low > finding.limit)
    return "it seems to be over the limit, but a failure takes more certainty than these runs give";
  if (finding.interval->high < finding.limit)
    return "it seems to be under the limit, but a pass takes more certainty than these runs give";
  return "its 95% interval lies on both sides of the limit";
}

std::vector<std::string> verdict_notes(const Verdict& verdict) {
  std::vector<std::string> notes = caveat_sentences(verdict);
  if (verdict.reference_ratio) {
    notes.push_back(
        fmt::format("The memory reference took {} {} than for the baseline. The verdict "
                    "allows for that; the table is as measured.",
                    format_percent(std::abs(*verdict.reference_ratio - 1)),
                    *verdict.reference_ratio < 1 ? "less" : "longer"));
  }
  if (verdict.comparison) {
    for (const analysis::Caveat& caveat : verdict.comparison->warnings) {
      if (std::holds_alternative<analysis::AgainstTheClock>(caveat))
        notes.emplace_back(
            "A program that stops by the clock passes however slow it has become, unless --work "
            "REGEX or annotate.h states its work.");
    }
  }
  if (verdict.paired) notes.emplace_back("The old and new builds took turns.");
  if (!verdict.comparison) {
    notes.push_back(fmt::format("Judged on {} with {}.", counted(verdict.runs, "run"),
                                source_name(verdict.source)));
  }
  return notes;
}

}  // namespace memprof::render
