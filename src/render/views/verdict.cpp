// A verdict for people.

#include "render/views/verdict.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "render/views/diff.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

using Ink = TextStyle::Ink;

using gate::Finding;
using gate::Outcome;
using gate::Verdict;
using Measure = Finding::Measure;

constexpr size_t kShownFindings = 10;
constexpr query::Limits kShownChanges = {.top = 10, .least_share = 0.005};

std::string measured_text(const Finding& finding, double value) {
  if (finding.measure == Measure::kGrowth) return signed_percent(value);
  if (finding.measure == Measure::kShare) return percent(value);
  if (finding.measure == Measure::kLatency) return fmt::format("{:.0f} {}", value, finding.unit);
  return format_cost(value, finding.unit) + (finding.unit == "ns" ? "" : " " + finding.unit);
}

std::string what_was_found(const Finding& finding) {
  if (!finding.value)
    return fmt::format("is new, and costs {}", format_cost(finding.after, finding.unit));
  const std::string value = measured_text(finding, *finding.value);
  const std::string_view kind = std::string_view(finding.rule).substr(finding.rule.find('_') + 1);
  if (finding.measure == Measure::kGrowth) {
    return fmt::format("costs {} {}", percent(std::abs(*finding.value)),
                       *finding.value < 0 ? "less" : "more");
  }
  if (finding.measure == Measure::kLatency)
    return fmt::format("has a {} latency of {}", kind, value);
  if (finding.measure == Measure::kCost) return fmt::format("costs {} a run", value);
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

/// The findings that did not pass. Beside a regression, those that are merely open are noise.
std::vector<Finding> troubles_of(const Verdict& verdict) {
  std::vector<Finding> troubles;
  std::ranges::copy_if(verdict.findings, std::back_inserter(troubles), [&](const Finding& one) {
    return one.outcome != Outcome::kPass &&
           (one.outcome != Outcome::kOpen || verdict.outcome != Outcome::kFail);
  });
  return troubles;
}

std::string labelled_sentence(const Finding& finding) {
  return (finding.outcome == Outcome::kFail ? "REGRESSION: " : "INCONCLUSIVE: ") +
         finding_sentence(finding);
}

std::string left_out_text(size_t troubles) {
  return fmt::format("And {} more; --format json has all.\n\n", troubles - kShownFindings);
}

}  // namespace

std::string_view outcome_name(Outcome outcome) {
  if (outcome == Outcome::kPass) return "pass";
  return outcome == Outcome::kFail ? "regression" : "inconclusive";
}

std::string verdict_headline(const Verdict& verdict) {
  if (verdict.outcome != Outcome::kPass) return labelled_sentence(verdict.findings.front());
  return fmt::format("PASS: {} within the budget",
                     verdict.findings.size() == 1
                         ? "1 check is"
                         : fmt::format("{} checks are", verdict.findings.size()));
}

std::string finding_sentence(const Finding& finding) {
  if (finding.measure == Measure::kNone)
    return fmt::format("{}: {}", finding.subject, finding.detail);
  return fmt::format("{} {} (limit {})", finding.subject, what_was_found(finding),
                     measured_text(finding, finding.limit));
}

std::vector<std::string> finding_details(const Finding& finding, const Verdict& verdict) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view word, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("{}: {}", word, text));
  };
  if (finding.object != finding.subject) add("Object", finding.object);
  add("Field", finding.field);
  add("Line", finding.line);
  if (finding.measure == Measure::kGrowth) {
    const std::string corrected =
        fmt::format(", or {} at the baseline's memory speed",
                    format_cost(finding.after / finding.correction, finding.unit));
    add("Cost", fmt::format("{} before, {} now{}", format_cost(finding.before, finding.unit),
                            format_cost(finding.after, finding.unit),
                            finding.correction != 1 ? corrected : ""));
  }
  if (finding.interval) {
    add("95% interval", measured_text(finding, finding.interval->low) + " to " +
                            measured_text(finding, finding.interval->high));
  }
  if (is_hardware(verdict.source)) add("Event", finding.event);
  if (!finding.place.empty()) add("Rule", finding.rule + " at " + finding.place);
  if (finding.measure != Measure::kNone) add("Advice", finding.detail);
  if (verdict.outcome == Outcome::kOpen && finding.outcome == Outcome::kOpen &&
      (finding.runs_needed != 0 || finding.detail.empty())) {
    add("Needs", what_would_settle(finding, verdict));
  }
  return lines;
}

std::vector<std::string> verdict_notes(const Verdict& verdict) {
  std::vector<std::string> notes = verdict.notes;
  if (verdict.reference_ratio) {
    notes.push_back(
        fmt::format("The memory reference took {} {} than for the baseline. The verdict "
                    "allows for that; the table is as measured.",
                    percent(std::abs(*verdict.reference_ratio - 1)),
                    *verdict.reference_ratio < 1 ? "less" : "longer"));
  }
  if (verdict.paired) notes.emplace_back("The old and new builds took turns.");
  if (!verdict.comparison) {
    notes.push_back(fmt::format("Judged on {} with {}.", counted(verdict.runs, "run"),
                                source_name(verdict.source)));
  }
  return notes;
}

std::string verdict_text(const Verdict& verdict, const TextStyle& style) {
  const auto troubles = troubles_of(verdict);
  std::string out;
  if (troubles.empty()) out = style.paint(verdict_headline(verdict), Ink::kGreen) + "\n\n";
  for (const Finding& finding :
       std::span(troubles).first(std::min(troubles.size(), kShownFindings))) {
    out += style.paint(printable(labelled_sentence(finding)),
                       finding.outcome == Outcome::kFail ? Ink::kRed : Ink::kYellow) +
           "\n";
    for (const std::string& line : finding_details(finding, verdict))
      out += "  " + printable(line) + "\n";
    out += "\n";
  }
  if (troubles.size() > kShownFindings) out += left_out_text(troubles.size());
  if (verdict.comparison) out += diff_text(*verdict.comparison, kShownChanges, style) + "\n";
  for (const std::string& note : verdict_notes(verdict)) out += printable(note) + "\n";
  return out;
}

std::string verdict_markdown(const Verdict& verdict) {
  const auto troubles = troubles_of(verdict);
  std::string out = fmt::format("### memprof: {}\n\n", outcome_name(verdict.outcome));
  if (troubles.empty()) out += verdict_headline(verdict) + "\n";
  for (const Finding& finding :
       std::span(troubles).first(std::min(troubles.size(), kShownFindings))) {
    // Names go in code spans, where they can be no link or mention.
    const std::string rest =
        finding.measure == Measure::kNone
            ? ": " + markdown_code(finding.detail)
            : markdown_text(finding_sentence(finding).substr(finding.subject.size()));
    out += fmt::format("- **{}**: {}{}\n", outcome_name(finding.outcome),
                       markdown_code(finding.subject), rest);
    for (const std::string& line : finding_details(finding, verdict)) {
      const size_t text = line.find(": ") + 2;
      out += fmt::format("  - {}{}\n", line.substr(0, text), markdown_code(line.substr(text)));
    }
  }
  out += "\n";
  if (troubles.size() > kShownFindings) out += left_out_text(troubles.size());
  if (verdict.comparison) out += diff_markdown(*verdict.comparison, kShownChanges) + "\n";
  for (const std::string& note : verdict_notes(verdict)) out += markdown_text(note) + "\n";
  return out;
}

}  // namespace memprof::render
