#pragma once

// Surveys with known true costs.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "analysis/compare/survey.h"

namespace memprof::test {

struct TrueRow {
  std::string object;
  double samples = 0;  ///< Expected in a run.
  double follows = 1;  ///< How far the runner's memory speed moves it.
};

struct Runs {
  size_t count = 5;
  double slowdown = 1;       ///< Of the runner's memory, throughout.
  double memory_spread = 0;  ///< Of its memory speed, from run to run.
  double own_spread = 0;     ///< Of each row by itself.
  bool reference = true;
};

inline constexpr double kSampleNs = 250'000;

inline analysis::Survey empty_survey() {
  return {
      .name = "simulated",
      .source = Source::kTimer,
      .tables = {{.event = {.name = "cpu-clock", .source = Source::kTimer, .has_addresses = true},
                  .unit = "ns",
                  .breakdowns = {{query::parse_keys("object")}}}}};
}

/// Noise with a mean of 1.
inline double noise(std::mt19937_64& random, double spread) {
  return std::exp(spread * std::normal_distribution()(random) - spread * spread / 2);
}

inline void add_sampled(analysis::Series& series, double samples) {
  series.values.push_back(samples * kSampleNs);
  series.sampling_variance += samples * kSampleNs * kSampleNs;
}

inline void simulate_run(std::mt19937_64& random, const std::vector<TrueRow>& rows,
                         const Runs& runs, analysis::Survey& survey) {
  analysis::SurveyTable& table = survey.tables[0];
  table.breakdowns[0].rows.resize(rows.size());
  const double memory = runs.slowdown * noise(random, runs.memory_spread);
  if (runs.reference)
    survey.reference_ns.push_back(10 * memory * noise(random, runs.memory_spread / 3));
  uint64_t total = 0;
  for (size_t r = 0; r < rows.size(); ++r) {
    const double expected =
        rows[r].samples * std::pow(memory, rows[r].follows) * noise(random, runs.own_spread);
    const uint64_t samples = std::poisson_distribution<uint64_t>(expected)(random);
    table.breakdowns[0].rows[r].identities = {query::Identity::of_text(rows[r].object)};
    add_sampled(table.breakdowns[0].rows[r].cost, static_cast<double>(samples));
    total += samples;
  }
  add_sampled(table.cost, static_cast<double>(total));
  table.samples += total;
  ++survey.runs;
}

inline analysis::Survey simulate(std::mt19937_64& random, const std::vector<TrueRow>& rows,
                                 const Runs& runs) {
  analysis::Survey survey = empty_survey();
  while (survey.runs < runs.count) simulate_run(random, rows, runs, survey);
  return survey;
}

}  // namespace memprof::test
