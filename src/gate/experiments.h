#pragma once

// Runs the plain program and each experiment by turns, and judges the times. A round has one run of
// each, in an order that rotates, so a slow spell of the machine falls on all alike.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "analysis/compare/statistics.h"
#include "gate/treatments.h"

namespace memprof::gate {

enum class Speed : uint8_t { kFaster, kSlower, kNoDifference, kInconclusive };

/// "faster", "slower", "no-difference" or "inconclusive".
std::string_view speed_name(Speed speed);

struct ExperimentResult {
  enum class Status : uint8_t {
    kMeasured,
    // The run failed:
    kOtherExitStatus,
    kTimedOut,
    // The remedy had no effect:
    kUnsuitable,    ///< It cannot be applied to that data.
    kNeverMatched,  ///< The program allocated nothing that it is for.
    kRefused,       ///< The agent could not apply it.
    kSameFaults,    ///< The program took as many page faults as before.
    kSameAllocator,
  };
  enum class Output : uint8_t { kSame, kDifferent, kVaries };

  Experiment experiment;
  Status status = Status::kMeasured;
  Speed speed = Speed::kInconclusive;
  std::optional<double> speedup;  ///< The old time divided by the new.
  std::optional<analysis::Interval> interval;
  std::vector<TimedRun> runs;
  std::vector<TimedRun> plain_runs;  ///< Those of the same rounds.
  Output output = Output::kSame;     ///< kVaries if the plain program's own does.

  bool has_failed() const {
    return status == Status::kOtherExitStatus || status == Status::kTimedOut;
  }
};

struct Laboratory {
  /// The second argument is how long the run may take, once that is known.
  std::function<TimedRun(const Treatment&, std::optional<double>)> run;
  std::function<void(size_t round, size_t rounds)> on_round;
  int exit_status = 0;           ///< The plain program's.
  std::optional<size_t> rounds;  ///< Or else as many as it takes, within these limits:
  static constexpr size_t kFirstRounds = 5;
  static constexpr size_t kMostRounds = 20;
  static constexpr double kPatienceNs = 120e9;
};

/// Throws if the plain program's own exit status changes.
std::vector<ExperimentResult> run_experiments(std::span<const Experiment> experiments,
                                              const Laboratory& laboratory);

/// Those that were faster, and that go together. Empty if that is fewer than two.
std::vector<const ExperimentResult*> winners(std::span<const ExperimentResult> results);
Experiment combined(std::span<const ExperimentResult* const> parts);

/// The mean of a member of TimedRun.
template <class Number>
double mean_of(std::span<const TimedRun> runs, Number TimedRun::* member) {
  double sum = 0;
  for (const TimedRun& run : runs) sum += static_cast<double>(run.*member);
  return runs.empty() ? 0 : sum / static_cast<double>(runs.size());
}

}  // namespace memprof::gate
