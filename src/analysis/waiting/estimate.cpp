#include "analysis/waiting/estimate.h"

#include <algorithm>
#include <cmath>

#include "base/share.h"

namespace memprof::analysis {
namespace {

/// The instructions that a core has in flight.
constexpr double kInstructionWindow = 250;
/// A line that is written must be written back too.
constexpr double kWriteBackFactor = 1.3;
/// The turns that overlap for each mispredicted branch, with those that it runs in vain.
constexpr double kTurnsPerMisprediction = 1.5;
constexpr uint64_t kLeastRepeats = 4;
constexpr double kLinesOfAFixedAccess = 8;

/// One turn of the loop around an access, as the probe saw it.
struct Turn {
  double instructions = 0;
  double core_ns = 0;  ///< If every access hit.
  double mispredictions = 0;
  double lines = 0;  ///< The new ones, for all the loop's accesses.
  double stall_cycles = 0;
};

class Estimator {
 public:
  Estimator(const AccessEvidence& evidence, const MemoryModel& model)
      : evidence_(evidence), trace_(evidence.trace), model_(model) {
    if (trace_ == nullptr || trace_->repeats < kLeastRepeats) return;
    const auto per_turn = [this](uint64_t sum) { return share_of(sum, trace_->repeats); };
    turn_ = {per_turn(trace_->steps),
             std::max(per_turn(trace_->core_cycles), 1.0) * model.cycle_ns(),
             per_turn(trace_->mispredictions), per_turn(trace_->loop_lines),
             per_turn(trace_->stall_cycles)};
  }

  WaitingEstimate judge() const {
    Judgement judgement = turn_ ? pattern_by_trace() : pattern_by_addresses();
    judgement.footprint = static_cast<float>(footprint().value_or(0));
    const bool sweeps = judgement.pattern == AccessPattern::kSequential;
    if (sweeps) judgement.cause = WaitCause::kBandwidth;
    if (sweeps && !turn_) {
      judgement.waiting = untraced_sweep_waiting();
      return {judgement};
    }
    const std::optional<double> stall_ns =
        sweeps ? sweep_stall_ns() : miss_stall_ns(judgement.pattern);
    if (!stall_ns) return {judgement};
    judgement.waiting = share_of_stall(*stall_ns);
    return {judgement, share_of_loop(judgement.pattern, *stall_ns)};
  }

 private:
  Judgement pattern_by_trace() const {
    const bool is_steady = 2 * trace_->strided > trace_->repeats;
    if (is_steady && trace_->stride == 0) return {.pattern = AccessPattern::kFixed};
    if (is_steady) {
      // Each access of an unrolled loop skips the lines that the others take.
      constexpr double kMostUnrolledLines = 8;
      const double lines = std::abs(static_cast<double>(trace_->stride)) / model_.line_bytes();
      if (lines <= 1 || (lines <= kMostUnrolledLines && turn_->lines >= 0.9 * lines)) {
        return {.pattern = AccessPattern::kSequential};
      }
      return {.pattern = AccessPattern::kStrided, .stride = trace_->stride};
    }
    if (2 * trace_->hops > trace_->repeats) return {.pattern = AccessPattern::kChase};
    if (is_in_few_lines()) return {.pattern = AccessPattern::kFixed};
    // A cursor that moves on by uneven steps, as in a merge, seldom comes to a new line.
    const bool lingers = 3 * trace_->new_lines < trace_->executions;
    return {.pattern =
                lingers && evidence_.sweep ? AccessPattern::kSequential : AccessPattern::kRandom};
  }

  Judgement pattern_by_addresses() const {
    if (is_in_few_lines()) return {.pattern = AccessPattern::kFixed};
    if (const auto& sweep = evidence_.sweep) {
      if (static_cast<double>(sweep->stride) <= 4 * model_.line_bytes()) {
        return {.pattern = AccessPattern::kSequential};
      }
      return {.pattern = AccessPattern::kStrided, .stride = static_cast<int64_t>(sweep->stride)};
    }
    // A sweep that may go right round between two samples looks random too.
    const double bytes = evidence_.footprint.value_or(0);
    const double lap_ns = bytes / model_.line_bytes() * model_.sweep_line_ns(bytes);
    return {.pattern = lap_ns > 2 * evidence_.period_ns ? AccessPattern::kRandom
                                                        : AccessPattern::kUnknown};
  }

  bool is_in_few_lines() const {
    return evidence_.footprint && !evidence_.sweep &&
           *evidence_.footprint <= kLinesOfAFixedAccess * model_.line_bytes();
  }

  float share_of_stall(double stall_ns) const {
    const double hit_ns = std::min(turn_ ? turn_->core_ns : model_.hit_ns(), model_.hit_ns());
    return static_cast<float>(std::max(stall_ns, 0.0) / (std::max(stall_ns, 0.0) + hit_ns));
  }

  /// A chase is always found at its loads, and the model of a core is poor at mispredictions.
  double share_of_loop(AccessPattern pattern, double stall_ns) const {
    if (!turn_ || is_held_by_branches() || stall_ns <= 0) return 0;
    if (pattern == AccessPattern::kChase || pattern == AccessPattern::kFixed) return 0;
    if (pattern == AccessPattern::kRandom && evidence_.loads) {
      // The work that depends on a load makes its turn last longer, so fewer turns overlap.
      const double cycles = (*latency_ns(pattern) - model_.hit_ns()) / model_.cycle_ns();
      const double beyond_trial =
          (cycles - AccessTrace::kTrialMissCycles) / turns_in_flight(*trace_);
      const double by_trial =
          std::min(turn_->stall_cycles + beyond_trial,
                   turn_->stall_cycles * cycles / AccessTrace::kTrialMissCycles);
      stall_ns = std::max(stall_ns, by_trial * model_.cycle_ns());
    }
    return stall_ns / (stall_ns + turn_->core_ns);
  }

  bool is_held_by_branches() const {
    return turn_->mispredictions * MemoryModel::kMostMisses > kTurnsPerMisprediction;
  }

  /// What a turn takes beyond its core time, if its lines take `supply_ns` to arrive meanwhile.
  double overlapped_stall_ns(double supply_ns) const {
    // Loads from memory begin to hold a loop up somewhat before they set its pace. Stores queue
    // until they do, and a cache answers soon enough.
    const bool is_cached = footprint() && model_.level_of(*footprint()) != CacheLevel::kMemory;
    const double sharpness = !evidence_.loads ? 8 : is_cached ? 5 : 2.5;
    const double sum = std::pow(turn_->core_ns, sharpness) + std::pow(supply_ns, sharpness);
    return std::pow(sum, 1 / sharpness) - turn_->core_ns;
  }

  std::optional<double> sweep_stall_ns() const {
    const auto& sweep = evidence_.sweep;
    if (!footprint()) return std::nullopt;
    const double bytes = *footprint();
    const double supply_ns =
        turn_->lines * model_.sweep_line_ns(bytes) * (evidence_.loads ? 1 : kWriteBackFactor);
    // Over less than this, a sweep may lap between samples, and its apparent pace means nothing.
    if (!sweep || model_.level_of(bytes) != CacheLevel::kMemory) {
      return overlapped_stall_ns(supply_ns);
    }
    const double advance = share_of(trace_->new_lines, trace_->executions) * model_.line_bytes();
    const double turn_ns =
        std::max(advance, std::abs(static_cast<double>(trace_->stride))) / sweep->pace;
    constexpr double kSlowSweep = 4;
    if (turn_ns > kSlowSweep * supply_ns) return 0;
    // Other threads may have left less bandwidth than was measured.
    return std::min(turn_ns - turn_->core_ns, overlapped_stall_ns(1.5 * supply_ns));
  }

  std::optional<float> untraced_sweep_waiting() const {
    // The probe leaves out the misses that a prefetcher would have spared the program.
    if (evidence_.probed_ns >= kSureMissNs) {
      const auto stall_ns = miss_stall_ns(AccessPattern::kSequential);
      return stall_ns ? std::optional(share_of_stall(*stall_ns)) : std::nullopt;
    }
    const Sweep& sweep = *evidence_.sweep;
    const auto bytes = static_cast<double>(sweep.extent);
    const double bandwidth_used = sweep.pace * model_.sweep_line_ns(bytes) / model_.line_bytes();
    if (bandwidth_used < 0.2) return 0;
    // In between, it may be one stream of several, or a loop that has other work.
    if (bandwidth_used < 0.45 || model_.level_of(bytes) != CacheLevel::kMemory) return std::nullopt;
    const auto stride = static_cast<double>(sweep.stride);
    const double tight_turn_ns = std::max(1.3, stride / 48) * model_.cycle_ns();
    return std::max(0.0, 1 - tight_turn_ns * sweep.pace / stride);
  }

  /// The mean latency of the access's executions.
  std::optional<double> latency_ns(AccessPattern pattern) const {
    // The probe times a strided scan at full speed, which gives its pace and not its latency.
    const double probed_ns = pattern == AccessPattern::kStrided ? 0 : evidence_.probed_ns;
    const std::optional<double> bytes = footprint();
    // The interrupt, or another task, may have evicted what the probe then found missing.
    if (bytes && model_.level_of(*bytes) == CacheLevel::kL1) return model_.hit_ns();
    if (probed_ns >= kSureMissNs) return probed_ns;
    // A line that was touched a moment ago is a hit, however large the object.
    const bool is_traced = trace_ != nullptr && trace_->executions >= kLeastRepeats;
    const double fresh = is_traced ? share_of(trace_->new_lines, trace_->executions) : 1;
    if (bytes) {
      const double mean_ns = std::lerp(model_.hit_ns(), model_.latency_over(*bytes), fresh);
      // A new line from all over memory is not in L1 by chance: it came with a neighbour, while the
      // probe dawdled. The program asks for both at once, and waits for both.
      const bool came_along = is_traced && fresh > 0.5 && probed_ns < 2 * model_.hit_ns() &&
                              model_.level_of(*bytes) == CacheLevel::kMemory;
      return probed_ns != 0 && !came_along ? std::min(mean_ns, 1.5 * probed_ns) : mean_ns;
    }
    if (probed_ns != 0) return std::lerp(model_.hit_ns(), probed_ns / 2, fresh);
    return fresh < 0.05 ? std::optional(model_.hit_ns()) : std::nullopt;
  }

  std::optional<double> footprint() const {
    return evidence_.sweep ? static_cast<double>(evidence_.sweep->extent) : evidence_.footprint;
  }

  std::optional<double> miss_stall_ns(AccessPattern pattern) const {
    const std::optional<double> latency = latency_ns(pattern);
    if (!latency) return std::nullopt;
    const double miss_ns = *latency - model_.hit_ns();
    if (miss_ns < 0.1 * model_.hit_ns()) return 0;
    if (pattern == AccessPattern::kChase) return miss_ns;
    if (!turn_) {
      // A miss in a cache is felt in a chase and hidden in a gather. One in memory is always felt.
      const bool is_in_memory = *latency > 2 * model_.latency_ns(CacheLevel::kL3);
      if (trace_ == nullptr && !is_in_memory) return std::nullopt;
      return miss_ns / (trace_ == nullptr ? 8 : 3);
    }
    const double alone_ns = miss_ns / turns_in_flight(*trace_);
    if (is_held_by_branches()) return alone_ns;
    const double supply_ns = std::max(1.0, turn_->lines) * model_.scattered_line_ns(*latency);
    return overlapped_stall_ns(std::max(alone_ns, supply_ns));
  }

  const AccessEvidence& evidence_;
  const AccessTrace* trace_;
  const MemoryModel& model_;
  std::optional<Turn> turn_;
};

}  // namespace

double turns_in_flight(const AccessTrace& trace) {
  const double in_window = kInstructionWindow * share_of(trace.repeats, trace.steps);
  if (trace.mispredictions == 0) return std::max(1.0, in_window);
  const double between_mispredictions =
      kTurnsPerMisprediction * share_of(trace.repeats, trace.mispredictions);
  return std::max(1.0, std::min(in_window, between_mispredictions));
}

WaitingEstimate estimate_waiting(const AccessEvidence& evidence, const MemoryModel& model) {
  return Estimator(evidence, model).judge();
}

}  // namespace memprof::analysis
