// The judging of trials, on times that are made up.

#include "gate/experiments.h"

#include <random>

#include <gmock/gmock.h>

#include "support/error_of.h"

namespace memprof::test {
namespace {

using gate::ExperimentResult;
using gate::Speed;

class Experiments : public testing::Test {
 protected:
  /// Each experiment divides the time by its factor. `noise` is the spread of a run.
  std::vector<ExperimentResult> run(const std::vector<double>& factors, double noise) {
    std::vector<gate::Experiment> experiments;
    experiments.reserve(factors.size());
    for (const double factor : factors)
      experiments.push_back({.treatment = {.tunables = {std::to_string(factor)}}});
    laboratory.on_round = [](size_t, size_t) {};
    laboratory.run = [&](const Treatment& treatment, std::optional<double>) {
      const bool is_plain = treatment.tunables.empty();
      TimedRun timed = is_plain ? plain : treated;
      timed.time_ns = 1e9 * std::lognormal_distribution(0.0, noise)(random) /
                      (is_plain ? 1 : std::stod(treatment.tunables[0]));
      timed.time_for_work_ns = timed.time_ns;
      return timed;
    };
    return run_experiments(experiments, laboratory);
  }

  std::mt19937_64 random{1};
  gate::Laboratory laboratory;
  TimedRun plain;
  TimedRun treated;
};

TEST_F(Experiments, EachGetsItsVerdictInAsFewRunsAsItTakes) {
  const auto results = run({2, 0.8, 1, 1.2}, 0.01);
  EXPECT_EQ(results[0].speed, Speed::kFaster);
  EXPECT_LT(results[0].interval.value().low, 2);
  EXPECT_GT(results[0].interval.value().high, 2);
  EXPECT_EQ(results[0].runs.size(), 5);
  EXPECT_EQ(results[1].speed, Speed::kSlower);
  EXPECT_EQ(results[2].speed, Speed::kNoDifference);
  EXPECT_EQ(results[3].speed, Speed::kFaster);
  const auto noisy = run({1.02}, 0.3);
  EXPECT_EQ(noisy[0].speed, Speed::kInconclusive);
  EXPECT_EQ(noisy[0].runs.size(), 20);
}

TEST_F(Experiments, ChanceSeldomMakesOneOfManyFaster) {
  int false_wins = 0;
  for (int session = 0; session < 200; ++session) {
    false_wins +=
        std::ranges::count(run({1, 1, 1, 1, 1}, 0.1), Speed::kFaster, &ExperimentResult::speed) != 0
            ? 1
            : 0;
  }
  EXPECT_LE(false_wins, 8);
}

TEST_F(Experiments, ARunThatEndsOtherwiseIsNoWin) {
  treated.output_digest = 1;
  EXPECT_EQ(run({3}, 0.01)[0].output, ExperimentResult::Output::kDifferent);
  treated.exit_status = 139;
  const ExperimentResult crashed = run({3}, 0.01)[0];
  EXPECT_TRUE(crashed.has_failed());
  EXPECT_EQ(crashed.speed, Speed::kInconclusive);
  EXPECT_FALSE(crashed.speedup);
  plain.exit_status = 1;
  EXPECT_THAT(error_of([&] { run({3}, 0.01); }), testing::HasSubstr("does the same each time"));
}

}  // namespace
}  // namespace memprof::test
