#include "analysis/waiting/estimate.h"

#include <algorithm>
#include <cmath>

#include "base/share.h"

namespace memprof::analysis {
namespace {

/// The instructions that a core has in flight.
constexpr double kInstructionWindow = 250;
/// The probe times a load this slow by itself. Faster ones are averaged, and read a little slow.
constexpr double kSureMissNs = 45;
/// A line that is written must be written back too. Long strides crowd a few cache sets, and the
/// TLB.
constexpr double kWriteBackFactor = 1.3;
constexpr double kStrideFactor = 1.25;
constexpr uint64_t kLeastRepeats = 4;
constexpr double kLinesOfAFixedAccess = 8;

/// One turn of the loop around an access, as the probe saw it.
struct Turn {
  double instructions = 0;
  double core_ns = 0;  ///< If every access hit.
  double mispredictions = 0;
  double lines = 0;  ///< The new ones, for all the loop's accesses.
};

class Estimator {
 public:
  Estimator(const AccessEvidence& evidence, const MemoryModel& model)
      : evidence_(evidence), trace_(evidence.trace), model_(model) {
    if (trace_ == nullptr || trace_->repeats < kLeastRepeats) return;
    const auto per_turn = [this](uint64_t sum) { return share_of(sum, trace_->repeats); };
    turn_ = {per_turn(trace_->steps),
             std::max(per_turn(trace_->core_cycles), 1.0) * model.cycle_ns(),
             per_turn(trace_->mispredictions), per_turn(trace_->loop_lines)};
  }

  Judgement judge() const {
    Judgement judgement = turn_ ? pattern_by_trace() : pattern_by_addresses();
    if (judgement.pattern == AccessPattern::kSequential) {
      judgement.cause = WaitCause::kBandwidth;
      judgement.waiting = turn_ ? traced_sweep_waiting() : untraced_sweep_waiting();
    } else {
      judgement.waiting = miss_waiting(judgement.pattern);
    }
    judgement.footprint = static_cast<float>(footprint().value_or(0));
    return judgement;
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

  /// What a turn takes beyond its core time, if its lines take `supply_ns` to arrive meanwhile.
  double overlapped_stall_ns(double supply_ns) const {
    // Loads begin to hold a loop up somewhat before they set its pace. Stores queue until they do.
    const double sharpness = evidence_.loads ? 2.5 : 8;
    const double sum = std::pow(turn_->core_ns, sharpness) + std::pow(supply_ns, sharpness);
    return std::pow(sum, 1 / sharpness) - turn_->core_ns;
  }

  std::optional<float> traced_sweep_waiting() const {
    const auto& sweep = evidence_.sweep;
    if (!footprint()) return std::nullopt;
    const double bytes = *footprint();
    const double supply_ns =
        turn_->lines * model_.sweep_line_ns(bytes) * (evidence_.loads ? 1 : kWriteBackFactor);
    // Over less than this, a sweep may lap between samples, and its apparent pace means nothing.
    if (!sweep || model_.level_of(bytes) != CacheLevel::kMemory) {
      return share_of_stall(overlapped_stall_ns(supply_ns));
    }
    const double advance = share_of(trace_->new_lines, trace_->executions) * model_.line_bytes();
    const double turn_ns =
        std::max(advance, std::abs(static_cast<double>(trace_->stride))) / sweep->pace;
    constexpr double kSlowSweep = 4;
    if (turn_ns > kSlowSweep * supply_ns) return 0;
    // Other threads may have left less bandwidth than was measured.
    return share_of_stall(std::min(turn_ns - turn_->core_ns, overlapped_stall_ns(1.5 * supply_ns)));
  }

  std::optional<float> untraced_sweep_waiting() const {
    // The probe leaves out the misses that a prefetcher would have spared the program.
    if (evidence_.probed_ns >= kSureMissNs) return miss_waiting(AccessPattern::kSequential);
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

  std::optional<float> miss_waiting(AccessPattern pattern) const {
    const std::optional<double> latency = latency_ns(pattern);
    if (!latency) return std::nullopt;
    const double miss_ns = *latency - model_.hit_ns();
    if (miss_ns < 0.1 * model_.hit_ns()) return 0;
    if (pattern == AccessPattern::kChase) return share_of_stall(miss_ns);
    if (!turn_) {
      // A miss in a cache is felt in a chase and hidden in a gather. One in memory is always felt.
      const bool is_in_memory = *latency > 2 * model_.latency_ns(CacheLevel::kL3);
      if (trace_ == nullptr && !is_in_memory) return std::nullopt;
      return share_of_stall(miss_ns / (trace_ == nullptr ? 8 : 3));
    }
    const double in_window = kInstructionWindow / turn_->instructions;
    const double between_mispredictions = 1.5 / std::max(turn_->mispredictions, 1e-9);
    const double in_flight = std::max(1.0, std::min(in_window, between_mispredictions));
    if (between_mispredictions < MemoryModel::kMostMisses)
      return share_of_stall(miss_ns / in_flight);
    const double lines =
        std::max(1.0, turn_->lines) * (pattern == AccessPattern::kStrided ? kStrideFactor : 1);
    return share_of_stall(overlapped_stall_ns(
        std::max(miss_ns / in_flight, lines * model_.scattered_line_ns(*latency))));
  }

  const AccessEvidence& evidence_;
  const AccessTrace* trace_;
  const MemoryModel& model_;
  std::optional<Turn> turn_;
};

}  // namespace

Judgement estimate_waiting(const AccessEvidence& evidence, const MemoryModel& model) {
  return Estimator(evidence, model).judge();
}

}  // namespace memprof::analysis
