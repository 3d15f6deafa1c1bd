#include "render/export/junit.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/wording/finding.h"
#include "render/wording/names.h"

namespace memprof::render {
namespace {

using gate::Finding;
using gate::Outcome;
using gate::Verdict;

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

std::string verdict_junit(const Verdict& verdict) {
  std::string cases;
  size_t failures = 0;
  size_t errors = 0;
  for (const Finding& finding : verdict.findings) {
    cases += fmt::format(R"(    <testcase classname="memprof.{}" name="{}{}")", finding.rule,
                         xml_text(subject_text(finding.subject)),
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
    for (const std::string& line : detail_lines(finding, verdict)) details += xml_text(line) + "\n";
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
