// A verdict for programs: JSON, CSV and JUnit's XML.

#include <fmt/format.h>

#include "base/text.h"
#include "render/views/diff.h"
#include "render/views/verdict.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

using gate::Finding;
using gate::Outcome;
using gate::Verdict;

std::string_view measure_name(const Finding& finding) {
  constexpr std::array<std::string_view, 5> kNames = {"none", "growth", "share", "cost", "latency"};
  return kNames.at(static_cast<size_t>(finding.measure));
}

std::string number_or(const std::optional<double>& number, std::string_view otherwise) {
  return number ? fmt::to_string(*number) : std::string(otherwise);
}

std::string finding_json(const Finding& finding) {
  std::string out =
      fmt::format(R"({{"verdict": "{}", "message": {})", outcome_name(finding.outcome),
                  json_string(finding_sentence(finding)));
  const auto add_text = [&](std::string_view name, const std::string& text) {
    out += fmt::format(R"(, "{}": {})", name, text.empty() ? "null" : json_string(text));
  };
  add_text("rule", finding.rule);
  add_text("place", finding.place);
  add_text("subject", finding.subject);
  add_text("object", finding.object);
  add_text("field", finding.field);
  add_text("line", finding.line);
  add_text("detail", finding.detail);
  add_text("event", finding.event);
  add_text("unit", finding.unit);
  if (finding.measure != Finding::Measure::kNone) {
    out += fmt::format(R"(, "measure": "{}", "value": {}, "interval": {}, "limit": {})",
                       measure_name(finding), number_or(finding.value, "null"),
                       interval_json(finding.interval), finding.limit);
  }
  if (finding.measure == Finding::Measure::kGrowth) {
    out += fmt::format(R"(, "before": {}, "after": {}, "correction": {})", finding.before,
                       finding.after, finding.correction);
  }
  if (finding.runs_needed != 0) out += fmt::format(R"(, "runs_needed": {})", finding.runs_needed);
  if (finding.baseline_runs_needed != 0) {
    out += fmt::format(R"(, "baseline_runs_needed": {})", finding.baseline_runs_needed);
  }
  return out + "}";
}

std::string xml_text(std::string_view text) {
  const std::string clean = printable(text);
  std::string out;
  for (size_t i = 0; i < clean.size(); ++i) {
    const std::string_view next = std::string_view(clean).substr(i, 3);
    if (next == "\uFFFE" || next == "\uFFFF") {  // XML has no way to write these two.
      out += "\uFFFD";
      i += 2;
    } else if (std::string_view("<>&\"").find(clean[i]) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(clean[i]));
    } else {
      out += clean[i];
    }
  }
  return out;
}

}  // namespace

std::string verdict_json(const Verdict& verdict) {
  std::vector<std::string> findings;
  findings.reserve(verdict.findings.size());
  for (const Finding& finding : verdict.findings)
    findings.push_back("\n  " + finding_json(finding));
  return fmt::format(
      "{{\"schema\": 1, \"verdict\": \"{}\", \"source\": \"{}\", \"runs\": {}, \"paired\": {}, "
      "\"reference_ratio\": {},\n \"notes\": {},\n \"findings\": [{}],\n \"diff\": {}}}\n",
      outcome_name(verdict.outcome), source_name(verdict.source), verdict.runs, verdict.paired,
      number_or(verdict.reference_ratio, "null"), texts_json(verdict_notes(verdict)),
      fmt::join(findings, ","), verdict.comparison ? diff_json(*verdict.comparison, {}) : "null");
}

std::string verdict_csv(const Verdict& verdict) {
  std::string out =
      "verdict,rule,place,subject,object,field,line,event,unit,detail,measure,value,limit\n";
  for (const Finding& one : verdict.findings) {
    out += outcome_name(one.outcome);
    for (const std::string* text : {&one.rule, &one.place, &one.subject, &one.object, &one.field,
                                    &one.line, &one.event, &one.unit, &one.detail}) {
      out.append(",").append(csv_cell(*text));
    }
    out += fmt::format(",{},{},{}\n", measure_name(one), number_or(one.value, ""),
                       one.measure == Finding::Measure::kNone ? "" : fmt::to_string(one.limit));
  }
  return out;
}

std::string verdict_junit(const Verdict& verdict) {
  std::string cases;
  size_t failures = 0;
  size_t errors = 0;
  for (const Finding& finding : verdict.findings) {
    cases += fmt::format(R"(    <testcase classname="memprof.{}" name="{}{}")", finding.rule,
                         xml_text(finding.subject),
                         is_hardware(verdict.source) ? xml_text(" " + finding.event) : "");
    if (finding.outcome == Outcome::kPass) {
      cases += "/>\n";
      continue;
    }
    if (finding.outcome == Outcome::kOpen && verdict.outcome == Outcome::kFail) {
      cases += fmt::format("><skipped message=\"{}\"/></testcase>\n",
                           xml_text(finding_sentence(finding)));
      continue;
    }
    const bool failed = finding.outcome == Outcome::kFail;
    ++(failed ? failures : errors);
    std::string details;
    for (const std::string& line : finding_details(finding, verdict))
      details += xml_text(line) + "\n";
    cases += fmt::format(">\n      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n    </testcase>\n",
                         failed ? "failure" : "error", outcome_name(finding.outcome),
                         xml_text(finding_sentence(finding)), details);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"memprof\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      verdict.findings.size(), failures, errors, cases);
}

}  // namespace memprof::render
