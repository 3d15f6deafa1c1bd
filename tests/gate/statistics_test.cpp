#include <gmock/gmock.h>

#include "gate/judge.h"
#include "gate/simulated.h"
#include "render/wording/names.h"

namespace memprof::test {
namespace {

using gate::Outcome;

TEST(Statistics, QuantilesAreThoseOfTheTables) {
  EXPECT_NEAR(analysis::student_quantile(0.025, 1), 12.706, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.0005, 1), 636.619, 1e-2);
  EXPECT_NEAR(analysis::student_quantile(0.025, 4), 2.776, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.001, 10), 4.144, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.05, 30), 1.697, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.025, 1000), 1.962, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.05, 9000), 1.645, 1e-3);
  EXPECT_NEAR(analysis::student_quantile(0.025, 1e9), 1.960, 1e-3);
}

TEST(Statistics, IntervalsCoverTheTruthNineteenTimesInTwenty) {
  struct Case {
    size_t old_runs, new_runs;
    double samples, own_spread, shared_spread;
  };
  constexpr int kTrials = 4000;
  std::mt19937_64 random(1);
  for (const Case& one : {Case{1, 1, 50, 0, 0}, Case{1, 1, 5000, 0, 0}, Case{5, 5, 30, 0, 0},
                          Case{5, 5, 1000, 0.12, 0}, Case{5, 20, 100, 0.2, 0},
                          Case{10, 1, 1000, 0.1, 0}, Case{8, 8, 2000, 0.04, 0.15}}) {
    int ratios = 0;
    int differences = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      analysis::Series before;
      analysis::Series after;
      for (size_t run = 0; run < std::max(one.old_runs, one.new_runs); ++run) {
        const double level = one.samples * noise(random, one.shared_spread);
        const auto draw = [&](double factor) {
          return std::poisson_distribution(level * factor * noise(random, one.own_spread))(random);
        };
        if (run < one.old_runs) add_sampled(before, draw(1));
        if (run < one.new_runs) add_sampled(after, draw(1.3));
      }
      const analysis::Contrast contrast(before, after, kSampleNs, one.shared_spread > 0);
      const auto holds = [](analysis::Interval bounds, double truth) {
        return bounds.low <= truth && truth <= bounds.high ? 1 : 0;
      };
      ratios += holds(contrast.growth(analysis::kIntervalTail).value(), 0.3);
      differences +=
          holds(contrast.difference(analysis::kIntervalTail), 0.3 * one.samples * kSampleNs);
    }
    SCOPED_TRACE(testing::Message()
                 << one.old_runs << " and " << one.new_runs << " runs of " << one.samples);
    EXPECT_NEAR(1.0 * ratios / kTrials, 0.95, 0.02);
    EXPECT_NEAR(1.0 * differences / kTrials, 0.95, 0.02);
  }
}

/// Percentages of simulated checks, each with a baseline of its own.
struct Rates {
  double pass = 0;
  double fail = 0;
  double orders_first = 0;
};

std::vector<TrueRow> program(double orders = 1, double others = 1) {
  return {{"table", 600 * others},
          {"orders", 200 * orders},
          {"ring", 170 * others, 0},
          {"flags", 30 * others, 0}};
}

constexpr Runs kNoisy = {.memory_spread = 0.12, .own_spread = 0.03};

Runs at_speed(double slowdown) {
  Runs runs = kNoisy;
  runs.slowdown = slowdown;
  return runs;
}

Rates rates_of(const std::vector<TrueRow>& old_rows, const std::vector<TrueRow>& new_rows,
               const Runs& now, const Runs& then = kNoisy) {
  constexpr int kChecks = 300;
  std::mt19937_64 random(2);
  Rates rates;
  for (int check = 0; check < kChecks; ++check) {
    const analysis::Survey before = simulate(random, old_rows, then);
    analysis::Survey after = simulate(random, new_rows, now);
    const auto look = [&] { return gate::judge({}, {&before, &after, false, true}); };
    gate::Verdict verdict = look();
    for (; is_worth_more_runs(verdict) && after.runs < 4 * now.count; verdict = look()) {
      simulate_run(random, new_rows, now, after);
    }
    const bool failed = verdict.outcome == Outcome::kFail;
    rates.pass += verdict.outcome == Outcome::kPass ? 100.0 / kChecks : 0;
    rates.fail += failed ? 100.0 / kChecks : 0;
    rates.orders_first += failed && render::subject_text(verdict.findings[0].subject) == "orders"
                              ? 100.0 / kChecks
                              : 0;
  }
  return rates;
}

TEST(SimulatedChecks, AnUnchangedProgramPassesWhateverTheRunnersSpeed) {
  for (const double slowdown : {0.85, 1.0, 1.35}) {
    const Rates rates = rates_of(program(), program(), at_speed(slowdown));
    EXPECT_LE(rates.fail, 0.5) << slowdown;
    EXPECT_GE(rates.pass, 90) << slowdown;
  }
  EXPECT_LE(rates_of(program(), program(), at_speed(0.6)).fail, 3);
  EXPECT_LE(rates_of(program(), program(), at_speed(2)).fail, 1);
}

TEST(SimulatedChecks, WithoutTheReferenceASlowRunnerWouldRaiseAlarms) {
  Runs uncorrected = at_speed(1.6);
  uncorrected.reference = false;
  EXPECT_GE(rates_of(program(), program(), uncorrected).fail, 50);
}

TEST(SimulatedChecks, AFifthOfTheCostThatGrowsByHalfIsNamedFirst) {
  for (const double slowdown : {1.0, 1.35}) {
    EXPECT_GE(rates_of(program(), program(1.5), at_speed(slowdown)).orders_first, 93) << slowdown;
  }
  Runs many = kNoisy;
  many.count = 20;
  EXPECT_GE(rates_of(program(), program(1.5), kNoisy, many).orders_first, 98);
  EXPECT_LE(rates_of(program(), program(1.5), at_speed(0.7)).pass, 2);
}

TEST(SimulatedChecks, GrowthEverywhereIsNotTakenForASlowRunner) {
  EXPECT_GE(rates_of(program(), program(1.5, 1.5), kNoisy).fail, 98);
}

TEST(SimulatedChecks, ManyRowsJustAtTheLimitRarelyFail) {
  std::vector<TrueRow> before;
  std::vector<TrueRow> after;
  for (char name = 'a'; name < 'q'; ++name) {
    before.push_back({{name}, 400});
    after.push_back({{name}, 460});
  }
  const Runs runs = {.own_spread = 0.08, .reference = false};
  EXPECT_LE(rates_of(before, after, runs, runs).fail, 7);
}

TEST(SimulatedChecks, GrowthSpreadOverSmallRowsFailsTheirSum) {
  std::mt19937_64 random(3);
  std::vector<TrueRow> rows;
  rows.reserve(100);
  for (int i = 0; i < 100; ++i) rows.push_back({"row" + std::to_string(i), 50});
  const analysis::Survey before = simulate(random, rows, {});
  for (TrueRow& row : rows) row.samples *= 1.5;
  const analysis::Survey after = simulate(random, rows, {});
  const gate::Verdict verdict = gate::judge({}, {&before, &after});
  EXPECT_EQ(verdict.outcome, Outcome::kFail);
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_TRUE(verdict.findings[0].subject.is_all_rows);
}

TEST(SimulatedChecks, TheRunsThatAnOpenVerdictAsksForSettleIt) {
  analysis::Survey before = empty_survey();
  const auto repeat = [](analysis::Survey survey, size_t runs, double level) {
    analysis::SurveyTable& table = survey.tables[0];
    for (; survey.runs < runs; ++survey.runs)
      add_sampled(table.cost, level * (survey.runs % 2 == 0 ? 700 : 1300));
    table.samples = 1000 * runs;
    table.breakdowns[0].rows = {{{query::Identity::of_text("table")}, table.cost}};
    return survey;
  };
  before = repeat(before, 40, 1);
  analysis::Survey after = repeat(empty_survey(), 4, 1.05);
  const gate::Verdict open = gate::judge({}, {&before, &after});
  ASSERT_EQ(open.outcome, Outcome::kOpen);
  const size_t needed = open.findings[0].runs_needed;
  EXPECT_THAT(needed, testing::AllOf(testing::Gt(4U), testing::Lt(30U)));
  EXPECT_EQ(open.findings[0].baseline_runs_needed, 0U);
  after = repeat(after, needed + needed % 2, 1.05);
  EXPECT_EQ(gate::judge({}, {&before, &after}).outcome, Outcome::kPass);
}

TEST(SimulatedChecks, RunsVoteOnFalseSharing) {
  std::mt19937_64 random(4);
  const analysis::Survey survey = simulate(random, program(), {});
  // A letter for each run: false, true or unclear sharing, none, or it cannot tell.
  const auto outcome_of = [&](std::string_view runs) {
    using Conclusion = analysis::Sharing::Conclusion;
    gate::Evidence evidence = {.after = &survey};
    for (const char run : runs) {
      using enum analysis::SharingVerdict;
      analysis::Sharing& sharing = evidence.sharing.emplace_back();
      if (run != '?')
        sharing.conclusion = run == '-' ? Conclusion::kNoContention : Conclusion::kContended;
      if (sharing.conclusion != Conclusion::kContended) continue;
      sharing.lines.push_back({.share = 0.5,
                               .verdict = run == 'f'   ? kFalseSharing
                                          : run == 't' ? kTrueSharing
                                                       : kUnclear});
    }
    return gate::judge({.sharing_place = "b.toml:1"}, evidence).outcome;
  };
  EXPECT_EQ(outcome_of("fff-?"), Outcome::kFail);
  EXPECT_EQ(outcome_of("tt--?"), Outcome::kPass);
  EXPECT_EQ(outcome_of("?????"), Outcome::kUnjudged);
  for (const char* runs : {"f----", "uu---", "--???"})
    EXPECT_EQ(outcome_of(runs), Outcome::kOpen) << runs;
}

}  // namespace
}  // namespace memprof::test
