#include "gate/experiments.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "gate/trial.h"

namespace memprof::gate {
namespace {

using Status = ExperimentResult::Status;

/// The results are looked at after kFirstRounds, twice as many, and kMostRounds.
constexpr double kLooks = 3;
/// Where a program's data and stack happen to lie can make this much difference by itself.
constexpr double kLeastSpeedChange = 0.02;
/// A change that is surely smaller than this is none to speak of.
constexpr double kIndifference = 0.05;
/// A huge page, or a kept block, spares at least this many page faults.
constexpr uint64_t kLeastSparedFaults = 100;

/// After its first run.
Status effect_of(const Experiment& experiment, const TimedRun& run, const TimedRun& plain) {
  if (!experiment.treatment.rules.empty() && !run.has_applied)
    return run.has_matched ? Status::kRefused : Status::kNeverMatched;
  const std::optional<analysis::Advice>& advice = experiment.advice;
  const bool spares_faults = advice && (advice->kind == analysis::AdviceKind::kReuse ||
                                        advice->kind == analysis::AdviceKind::kHugePages);
  return spares_faults && run.page_faults + kLeastSparedFaults > plain.page_faults
             ? Status::kSameFaults
             : Status::kMeasured;
}

/// A block that is resized, or never fits the next request, cannot be kept for its site alone.
bool widen_to_heap(Experiment& experiment) {
  const std::vector<RemedyRule>& rules = experiment.treatment.rules;
  if (!experiment.advice || rules.empty() || rules[0].remedy != RemedyRule::Remedy::kReuse ||
      rules[0].target != RemedyRule::Target::kHeap)
    return false;
  experiment.treatment = {.tunables = {kKeepingTunables}};
  return true;
}

analysis::Series times_of(std::span<const TimedRun> runs) {
  analysis::Series series;
  for (const TimedRun& run : runs) series.values.push_back(run.time_for_work_ns);
  return series;
}

void judge_speed(ExperimentResult& result, double tail) {
  // Starting and ending a process varies by about this much, however well a few runs agree.
  constexpr double kTimingNoiseNs = 500'000;
  const TimedRun& first = result.plain_runs.front();
  const analysis::Contrast contrast(times_of(result.runs), times_of(result.plain_runs),
                                    kTimingNoiseNs * first.time_for_work_ns / first.time_ns, true,
                                    kAssumedSpread);
  result.speedup = contrast.after.mean / contrast.before.mean;
  result.speed = Speed::kInconclusive;
  const std::optional<analysis::Interval> gain = contrast.growth(tail);
  if (!gain) return;
  result.interval = {1 + gain->low, 1 + gain->high};
  if (gain->low > 0 && *result.speedup > 1 + kLeastSpeedChange) {
    result.speed = Speed::kFaster;
  } else if (gain->high < 0 && *result.speedup < 1 - kLeastSpeedChange) {
    result.speed = Speed::kSlower;
  } else if (gain->low > -kIndifference && gain->high < kIndifference) {
    result.speed = Speed::kNoDifference;
  }
}

void compare_output(ExperimentResult& result, std::span<const TimedRun> plain_runs) {
  using enum ExperimentResult::Output;
  const auto differs = [&](const TimedRun& run) {
    return run.output_digest != plain_runs.front().output_digest;
  };
  result.output = std::ranges::any_of(plain_runs, differs)    ? kVaries
                  : std::ranges::any_of(result.runs, differs) ? kDifferent
                                                              : kSame;
}

class Rounds {
 public:
  Rounds(std::span<const Experiment> experiments, const Laboratory& laboratory)
      : laboratory_(laboratory) {
    for (const Experiment& experiment : experiments) {
      results_.push_back(
          {experiment, experiment.has_treatment() ? Status::kMeasured : Status::kUnsuitable});
    }
  }

  std::vector<ExperimentResult> run() {
    std::vector<ExperimentResult*> open;
    for (ExperimentResult& result : results_) {
      if (result.status == Status::kMeasured && !result.experiment.allocator.empty())
        check_allocator(result);
      if (result.status == Status::kMeasured) open.push_back(&result);
    }
    const double tail = analysis::kIntervalTail / static_cast<double>(open.size()) /
                        (laboratory_.rounds ? 1 : kLooks);
    for (size_t goal = laboratory_.rounds.value_or(Laboratory::kFirstRounds); !open.empty();
         goal *= 2) {
      while (plain_runs_.size() < goal && !open.empty()) {
        laboratory_.on_round(plain_runs_.size() + 1, goal);
        run_round(open);
        std::erase_if(open,
                      [](const ExperimentResult* one) { return one->status != Status::kMeasured; });
      }
      for (ExperimentResult* one : open) {
        judge_speed(*one, tail);
        compare_output(*one, plain_runs_);
      }
      if (laboratory_.rounds || goal >= Laboratory::kMostRounds ||
          2 * spent_ns_ > Laboratory::kPatienceNs)
        break;
      std::erase_if(open,
                    [](const ExperimentResult* one) { return one->speed != Speed::kInconclusive; });
    }
    return std::move(results_);
  }

 private:
  TimedRun run_once(const Treatment& treatment) {
    // A remedy that makes the program hang must not hang memprof.
    constexpr double kLeastLimitNs = 10e9;
    TimedRun run = laboratory_.run(
        treatment, plain_runs_.empty()
                       ? std::nullopt
                       : std::optional(kLeastLimitNs + 20 * plain_runs_.front().time_ns));
    spent_ns_ += run.time_ns;
    return run;
  }

  /// The agent can tell, but would add to the time, so this run is not counted.
  void check_allocator(ExperimentResult& result) {
    Treatment watched = result.experiment.treatment;
    watched.with_agent = true;
    if (!run_once(watched).has_new_malloc) result.status = Status::kSameAllocator;
  }

  /// The plain program has the first turn of all.
  bool lacks_effect(const ExperimentResult& result) const {
    const TimedRun& run = result.runs.front();
    return run.exit_status == laboratory_.exit_status &&
           effect_of(result.experiment, run, plain_runs_.front()) != Status::kMeasured;
  }

  void run_round(std::vector<ExperimentResult*> order) {
    order.insert(order.begin(), nullptr);
    std::ranges::rotate(order,
                        order.begin() + static_cast<ptrdiff_t>(plain_runs_.size() % order.size()));
    for (ExperimentResult* one : order) {
      if (one != nullptr) {
        one->runs.push_back(run_once(one->experiment.treatment));
        if (one->runs.size() == 1 && lacks_effect(*one) && widen_to_heap(one->experiment))
          one->runs = {run_once(one->experiment.treatment)};
      } else if (const TimedRun& plain = plain_runs_.emplace_back(run_once({}));
                 plain.exit_status != laboratory_.exit_status) {
        fail(
            "the plain program ended with status {} at first, and now with {}{}; try needs a "
            "command that does the same each time",
            laboratory_.exit_status, plain.exit_status,
            plain.last_error.empty() ? "" : fmt::format(" ({})", plain.last_error));
      }
    }
    std::erase(order, nullptr);
    for (ExperimentResult* one : order) {
      const TimedRun& run = one->runs.back();
      one->plain_runs.push_back(plain_runs_.back());
      if (run.exit_status != laboratory_.exit_status) {
        one->status = run.timed_out ? Status::kTimedOut : Status::kOtherExitStatus;
      } else if (one->runs.size() == 1) {
        one->status = effect_of(one->experiment, run, plain_runs_.back());
      }
      if (one->status != Status::kMeasured)
        std::tie(one->speedup, one->interval) = std::pair(std::nullopt, std::nullopt);
    }
  }

  const Laboratory& laboratory_;
  std::vector<ExperimentResult> results_;
  std::vector<TimedRun> plain_runs_;
  double spent_ns_ = 0;
};

}  // namespace

std::string_view speed_name(Speed speed) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"faster", "slower", "no-difference", "inconclusive"});
  return kNames.at(static_cast<size_t>(speed));
}

std::vector<ExperimentResult> run_experiments(std::span<const Experiment> experiments,
                                              const Laboratory& laboratory) {
  return Rounds(experiments, laboratory).run();
}

std::vector<const ExperimentResult*> winners(std::span<const ExperimentResult> results) {
  std::vector<const ExperimentResult*> faster;
  for (const ExperimentResult& result : results) {
    if (result.speed == Speed::kFaster) faster.push_back(&result);
  }
  std::ranges::stable_sort(faster, std::greater(), &ExperimentResult::speedup);
  // Only huge pages by madvise go with another allocator. The best comes first, and so has its way.
  const auto needs_glibc = [](const ExperimentResult* one) {
    const Experiment& experiment = one->experiment;
    return experiment.advice && (experiment.advice->kind != analysis::AdviceKind::kHugePages ||
                                 experiment.treatment.rules.empty());
  };
  const auto is_allocator = [](const ExperimentResult* one) { return !one->experiment.advice; };
  std::vector<const ExperimentResult*> chosen;
  for (const ExperimentResult* one : faster) {
    const bool has_allocator = std::ranges::any_of(chosen, is_allocator);
    const bool conflicts = is_allocator(one)
                               ? has_allocator || std::ranges::any_of(chosen, needs_glibc)
                               : has_allocator && needs_glibc(one);
    if (!conflicts) chosen.push_back(one);
  }
  if (chosen.size() < 2) chosen.clear();
  return chosen;
}

Experiment combined(std::span<const ExperimentResult* const> parts) {
  Treatment all;
  for (const ExperimentResult* const& part : parts) {
    const Treatment& treatment = part->experiment.treatment;
    for (RemedyRule rule : treatment.rules) {
      rule.pool = static_cast<uint8_t>(&part - parts.data());
      all.rules.push_back(rule);
    }
    all.tunables.insert(all.tunables.end(), treatment.tunables.begin(), treatment.tunables.end());
    all.allocator += treatment.allocator;
  }
  return {.treatment = std::move(all)};
}

}  // namespace memprof::gate
