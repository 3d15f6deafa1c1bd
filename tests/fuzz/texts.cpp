#include "base/error.h"
#include "base/text.h"
#include "fuzz/targets.h"
#include "gate/baseline.h"
#include "gate/judge.h"
#include "perf/plan/event_spec.h"
#include "render/export/junit.h"
#include "render/page/html_diff.h"
#include "render/views/diff.h"
#include "render/views/report.h"
#include "render/views/verdict.h"
#include "render/writers/write.h"

namespace memprof::fuzz {
namespace {

void parse_event_list(std::string_view text, bool hybrid) {
  // A word is looked up as a file, and these look-ups stay in the mock sysfs.
  if (text.find("..") != std::string_view::npos) return;
  std::vector<perf::Pmu> pmus = {{fixture_path("sys"), "cpu"}};
  if (hybrid) pmus.emplace_back(fixture_path("sys"), "ibs_op");
  for (const perf::EventSpec& spec : perf::parse_events(text, pmus)) {
    if (spec.pmu == nullptr) throw std::logic_error("an event has no PMU");
  }
}

void show(const render::Result& result) {
  using enum render::Format;
  expect_json(written(result, kJson));
  for (const auto format : {kText, kMarkdown, kCsv}) expect_printable(written(result, format));
}

void show_verdict(const gate::Verdict& verdict) {
  gate::is_worth_more_runs(verdict);
  show(render::verdict_result(verdict));
  expect_printable(render::verdict_junit(verdict));
}

void show_comparison(const analysis::Comparison& comparison) {
  show(render::diff_result(comparison, {}));
  render::diff_html(comparison);
}

}  // namespace

void expressions(std::string_view bytes, uint64_t question) {
  query::Query query;
  for (const std::string_view line : split(bytes, '\n')) {
    const std::string_view text = line.substr(1);
    if (line[0] == 'e') parse_event_list(text, question % 2 != 0);
    if (line[0] == 's') query.keys = query::parse_keys(text);
    if (line[0] == 'w') query.filter.conditions.push_back(query::parse_condition(text));
    if (line[0] == 'm') query.filter.minimum_weight = query::parse_minimum_weight(text);
  }
  if (query.keys.empty()) return;
  show(render::report_result(build_report({&sound_profile(), 1}, query), {}));
}

void baselines(std::string_view bytes, uint64_t question) {
  const auto next_part = [&] {
    const std::string_view part = bytes.substr(0, bytes.find('\f'));
    bytes.remove_prefix(std::min(bytes.size(), part.size() + 1));
    return part;
  };
  const gate::Budget budget = gate::parse_budget(next_part(), "budget");
  const analysis::Survey before = gate::parse_baseline(next_part(), "before");
  expect_json(gate::baseline_json(before));
  if (question % 2 == 0) {
    const analysis::Survey after = bytes.empty() ? before : gate::parse_baseline(bytes, "after");
    return show_comparison(compare(before, after, budget.sort));
  }
  analysis::Survey after;
  after.add_run(sound_profile(), budget.groupings());
  gate::Evidence evidence = {&before, &after};
  if (!budget.sharing_place.empty()) {
    evidence.sharing = {analysis::find_sharing({&sound_profile(), 1}, {})};
  }
  show_verdict(judge(budget, evidence));
}

}  // namespace memprof::fuzz
