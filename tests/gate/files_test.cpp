#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "analysis/compare/comparison.h"
#include "analysis/compare/matching.h"
#include "base/file.h"
#include "gate/baseline.h"
#include "gate/baseline_label.h"
#include "gate/budget.h"
#include "gate/judge.h"
#include "gate/simulated.h"
#include "render/wording/names.h"
#include "support/error_of.h"
#include "support/identities.h"
#include "support/made_recording.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Costs = std::vector<std::pair<std::string, double>>;

/// For each new label, the old one that it is taken for, or "-".
std::vector<std::string> matched(const char* key, const Costs& before, const Costs& after,
                                 const analysis::Builds& builds = {true}) {
  const auto rows_of = [&](const Costs& costs) {
    std::vector<analysis::SurveyRow> rows;
    for (const auto& [label, cost] : costs) {
      rows.push_back({{gate::read_short_label(query::key_named(key), label)}, {{cost}}});
    }
    return rows;
  };
  std::vector<std::string> labels;
  for (const size_t at :
       match_rows(query::parse_keys(key), rows_of(before), rows_of(after), builds)) {
    labels.push_back(at == analysis::kNoMatch ? "-" : before[at].first);
  }
  return labels;
}

TEST(Matching, SitesInOneFunctionStayApartWhenLinesShift) {
  const Costs before = {{"f (a.c:41)", 100}, {"f (a.c:42)", 10}};
  const auto both = ElementsAre("f (a.c:41)", "f (a.c:42)");
  EXPECT_THAT(matched("object", before, {{"f (a.c:42)", 100}, {"f (a.c:43)", 10}}), both);
  EXPECT_THAT(matched("object", before, {{"f (a.c:99)", 100}, {"f (a.c:120)", 30}}), both);
  // They trade their costs, which is a regression of the second.
  EXPECT_THAT(matched("object", before, {{"f (a.c:41)", 10}, {"f (a.c:42)", 100}}), both);
  EXPECT_THAT(matched("object", before, {{"f (a.c:48)", 10}, {"f (a.c:49)", 100}}), both);
  EXPECT_THAT(
      matched("object", before,
              {{"f (a.c:41)", 50}, {"f (a.c:44)", 100}, {"f (a.c:45)", 10}, {"g (a.c:42)", 10}}),
      ElementsAre("-", "f (a.c:41)", "f (a.c:42)", "-"));
}

TEST(Matching, SitesThatAreRarelySampledDoNotDisplaceTheOthers) {
  EXPECT_THAT(matched("object", {{"f (a.c:10)", 1}, {"f (a.c:20)", 500}},
                      {{"f (a.c:23)", 520}, {"f (a.c:40)", 1}}),
              ElementsAre("f (a.c:20)", "-"));
}

TEST(Matching, OtherNumbersThatMove) {
  EXPECT_THAT(matched("object", {{"anon #1 (8.00 MiB)", 9}, {"anon #2 (256 MiB)", 50}},
                      {{"anon #1 (256 MiB)", 9}}, {}),
              ElementsAre("anon #2 (256 MiB)"));
  EXPECT_THAT(matched("sym", {{"libz.so.1+0x3a40", 9}, {"libz.so.1+0x9000", 50}},
                      {{"libz.so.1+0x3b00", 9}, {"libz.so.1+0x90c0", 80}, {"libm.so.6+0x3a40", 9}}),
              ElementsAre("libz.so.1+0x3a40", "libz.so.1+0x9000", "-"));
  EXPECT_THAT(matched("srcline", {{"a.c:9", 5}, {"a.c:10", 70}}, {{"a.c:10", 5}, {"a.c:11", 70}}),
              ElementsAre("a.c:9", "a.c:10"));
  EXPECT_THAT(matched("tid", {{"99", 5}, {"100", 70}}, {{"412", 5}, {"414", 70}}),
              ElementsAre("99", "100"));
  EXPECT_THAT(matched("object", {{"main (old)", 5}, {"[tls] old", 5}, {"old", 5}},
                      {{"main (new)", 5}, {"[tls] new", 5}, {"new", 5}}, {true, "old", "new"}),
              ElementsAre("main (old)", "[tls] old", "-"));
  EXPECT_THAT(matched("sym", {{"[old]", 5}}, {{"[new]", 5}}, {true, "old", "new"}),
              ElementsAre("[old]"));
}

TEST(Matching, NumbersThatMeanSomethingStay) {
  EXPECT_THAT(matched("time", {{"0.1", 5}}, {{"0.2", 5}}), ElementsAre("-"));
  EXPECT_THAT(matched("object", {{"table1", 5}}, {{"table2", 5}}), ElementsAre("-"));
  EXPECT_THAT(matched("object", {{"f (a.c:1)", 5}}, {{"f (a.c:2)", 5}}, {}), ElementsAre("-"));
}

TEST(Budget, ReadsTheSameWhenSavedOnWindows) {
  const gate::Budget budget = gate::parse_budget(
      "\xef\xbb\xbfmax_growth = \"7.5 %\"\r\nno_false_sharing = true\r\n\r\n[[limit]]\r\n"
      "sym = 'scan'\r\nobject = \"grid*\"\r\nmax_cost = \"1.5ms\"\r\nmax_p99 = \"400cyc\"",
      "b.toml");
  EXPECT_DOUBLE_EQ(budget.max_growth, 0.075);
  EXPECT_DOUBLE_EQ(budget.ignore_below, 0.02);
  EXPECT_EQ(budget.sharing_place, "b.toml:2");
  ASSERT_EQ(budget.limits.size(), 1U);
  EXPECT_EQ(render::subject_text({.conditions = budget.limits[0].conditions()}),
            "object=grid*, sym=scan");
  using Kind = gate::Bound::Kind;
  EXPECT_THAT(
      budget.limits[0].bounds,
      ElementsAre(testing::FieldsAre(Kind::kCost, "max_cost", "b.toml:7", 1.5e6, "ns", 0),
                  testing::FieldsAre(Kind::kLatency, "max_p99", "b.toml:8", 400, "cycles", 99)));
}

TEST(Budget, MistakesAreReportedWithTheirLines) {
  std::string dotted;
  for (int i = 0; i < 50'000; ++i) dotted += "a.";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nmax_grwoth = '5%'", "b.toml:2: unknown key 'max_grwoth'; did you mean 'max_growth'?"},
      {"[[limit]]\nobjcet = 'a'", "b.toml:2: unknown key 'objcet'; did you mean 'object'?"},
      {"[[limits]]", "b.toml:1: unknown key 'limits'; did you mean 'limit'?"},
      {"[limit]", "two brackets"},
      {"[[limit]]\nobject = 'a'", "b.toml:1: this limit sets no maximum"},
      {"[[limit]]\nno_false_sharing = true", "b.toml:2: no_false_sharing is for the whole budget"},
      {"max_share = '5%'", "b.toml:1: max_share belongs to a limit"},
      {"max_growth = 0.5",
       "b.toml:1: max_growth's value will not do; write a number with its unit"},
      {"max_growth = '2,5%'", "without commas"},
      {"max_growth = '-5%'", "will not do"},
      {"max_growth = 'nan%'", "will not do"},
      {"max_growth = 15%", "b.toml:1: "},
      {"ignore_below = '200%'", "at most \"100%\""},
      {"sort = 'objet'", "b.toml:1: unknown key 'objet'"},
      {"a = " + std::string(10'000, '['), "b.toml:1: "},
      {dotted + "a = 1", "b.toml:1: the line has 256 dots or more"},
      {std::string(gate::kMaxBudgetBytes + 1, ' '), "too large"}};
  for (const auto& one : cases) {
    EXPECT_THAT(error_of([&] { gate::parse_budget(one.first, "b.toml"); }), HasSubstr(one.second));
  }
}

std::string committed_baseline() {
  return read_file(source_path("tests/gate/baseline-v1.json")).value();
}

TEST(Baseline, VersionOneOpensWhole) {
  const analysis::Survey survey = gate::parse_baseline(committed_baseline(), "v1");
  EXPECT_EQ(survey.source, Source::kTimer);
  EXPECT_EQ(survey.reference_ns.size(), 5U);
  const analysis::SurveyRow& row =
      survey.tables.at(0).under(query::parse_keys("object,field"))->rows.at(1);
  EXPECT_THAT(row.identities, labelled("make_orders (gate_objects.c:34)", "Order::price"));
  EXPECT_THAT(row.cost.values, ElementsAre(68667946, 68420939, 74102100, 84476394, 81265303));
  EXPECT_EQ(nlohmann::json::parse(gate::baseline_json(survey)),
            nlohmann::json::parse(committed_baseline()));
}

TEST(Baseline, EveryKindOfLabelMatchesTheIdentityThatItWasSpelledFrom) {
  using enum query::Parts::Kind;
  const query::Origin file = {.file = "/src/a b (2).c"};
  const query::Origin module = {.module = "/lib/libz.so.1"};
  std::vector<std::pair<const char*, query::Parts>> cases = {
      {"object", {kSite, "f(int)::{lambda()#1}::operator()", "", 41, file}},
      {"object", {kSite, "", "", 41, file}},
      {"object", {kSite, "f", "", {}, module}},
      {"object", {kSite, "", "", 0x3a40, module}},
      {"object", {kSite, "", "", {}, module}},
      {"object", {kFrame, "", "", 0x3a40, module}},
      {"object", {kFrame, "f.1"}},
      {"object", {kThreadStorage, "", "", {}, module}},
      {"object", {kAnonymous, "8.00 MiB", "", 3}},
      {"object", {kMapping, "libz.so.1", "", {}, module}},
      {"sym", {kUnnamedCode, "libz.so.1", "", {}, module}},
      {"sym", {kSymbol, "", "", 0x3a40, module}},
      {"srcline", {kLine, "", "", 41, file}},
      {"field", {kField, "Order", "best.price"}}};
  for (const char* name : {"count.0", "pool (shard:3)", "pool (v.2)", "a+1", "a+0x1", "run a.js:12",
                           "x:007", "[heap]", "operator+", "0x10", ":", " ()"}) {
    cases.push_back({"object", {kText, name}});
    cases.push_back({"sym", {kSymbol, name}});
  }
  for (const auto& [key, parts] : cases) {
    const query::Identity live(parts);
    const query::Identity stored = gate::read_short_label(query::key_named(key), live.label());
    EXPECT_EQ(stored.label(), live.label());
    const std::vector<analysis::SurveyRow> before = {{{stored}, {{1}}}};
    const std::vector<analysis::SurveyRow> after = {{{live}, {{1}}}};
    EXPECT_THAT(match_rows(query::parse_keys(key), before, after, {true}), ElementsAre(0))
        << key << " " << live.label();
  }
}

/// The figure that a budget of one limit finds in 200 loads of each of `samples`.
double figure_of(const std::string& limit, const std::vector<Sample>& samples, size_t nodes = 1) {
  MadeRecording made;
  made.metadata.run.events = {{.name = "loads",
                               .source = Source::kPebs,
                               .latency_unit = LatencyUnit::kCycles,
                               .has_data_source = true}};
  made.metadata.run.machine.nodes.resize(nodes);
  for (const Sample& sample : samples) made.samples.insert(made.samples.end(), 200, sample);
  const gate::Budget budget = gate::parse_budget("[[limit]]\n" + limit, "b.toml");
  analysis::Survey survey;
  survey.add_run(made.profile(), budget.groupings());
  const gate::Verdict verdict = gate::judge(budget, {.after = &survey});
  const double figure = verdict.findings.at(0).value.value();
  EXPECT_EQ(verdict.outcome == gate::Outcome::kFail, figure > verdict.findings[0].limit);
  return figure;
}

TEST(Budget, NothingIsRemoteOnAMachineWithOneNode) {
  constexpr uint64_t kLoadFromRemoteRam = 2 | (0x100 | 2) << 5;
  const Sample load = {.period = 1, .data_src = kLoadFromRemoteRam, .latency = 300};
  EXPECT_EQ(figure_of("max_remote = '10%'", {load}, 1), 0);
  EXPECT_EQ(figure_of("max_remote = '10%'", {load}, 2), 1);
}

TEST(Budget, PercentilesAreWeightedByPeriod) {
  const Sample early = {.period = 1, .latency = 900};
  const Sample late = {.period = 1000, .latency = 40};
  EXPECT_EQ(figure_of("max_p90 = '100cyc'", {early, late}), 40);
}

TEST(Baseline, IsInTheOrderOfItsLabelsAndLeavesOutTinyRows) {
  std::mt19937_64 random(1);
  analysis::Survey survey = simulate(random, {{"b", 9000}, {"tiny", 1}, {"a\"\xff", 100}}, {});
  const std::string text = gate::baseline_json(survey);
  std::ranges::reverse(survey.tables[0].breakdowns[0].rows);
  EXPECT_EQ(gate::baseline_json(survey), text);
  EXPECT_EQ(gate::parse_baseline(text, "b").tables[0].breakdowns[0].rows.size(), 2U);
}

TEST(Baseline, DamageIsRefusedWithItsCause) {
  const auto error_with = [](const std::string& from, const std::string& to) {
    std::string text = committed_baseline();
    return error_of(
        [&] { gate::parse_baseline(text.replace(text.find(from), from.size(), to), "b"); });
  };
  EXPECT_THAT(error_with(": 1,", ": 2,"), HasSubstr("it is of version 2"));
  EXPECT_THAT(error_with("\"runs\": 5", "\"runs\": 6"), HasSubstr("each of 6 runs"));
  EXPECT_THAT(error_with("68667946", "-1"), HasSubstr("out of range"));
  EXPECT_THAT(error_with("[\"ring\"]", "[]"), HasSubstr("lacks a label"));
  EXPECT_THAT(error_with(" \"runs\"", "<<<<<<< HEAD\n"), HasSubstr("line 6"));
  EXPECT_THAT(error_with("5", std::string(100'000, '[')), HasSubstr("nests over 16"));
  EXPECT_THAT(error_with("{", std::string(gate::kMaxBaselineBytes, ' ')), HasSubstr("it is over"));
}

}  // namespace
}  // namespace memprof::test
