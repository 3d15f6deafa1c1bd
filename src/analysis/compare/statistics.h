#pragma once

// Intervals for the mean cost of a run. There are two kinds of noise: sampling, whose variance is
// known, and the spread between runs, which includes it but is estimated from a few runs. A margin
// comes from the spread, with a floor from sampling, so that runs which agree by luck prove little.

#include <cstddef>
#include <optional>
#include <vector>

namespace memprof::analysis {

/// The chance of missing on each side of a 95% interval.
inline constexpr double kIntervalTail = 0.025;

struct Interval {
  double low = 0;
  double high = 0;
};

/// The value that Student's t exceeds with probability `tail`, which is at most a half.
double student_quantile(double tail, double degrees_of_freedom);

/// One quantity in each of several runs.
struct Series {
  std::vector<double> values;
  double sampling_variance = 0;  ///< Summed over the runs.

  double mean() const;
  /// Each of these takes a series of as many runs, and is for parts of one whole.
  Series& operator+=(const Series& other);
  Series& operator-=(const Series& part);
};

/// What a series says about its true mean.
struct Estimate {
  Estimate() = default;
  /// The sampling variance is at least that of one sample that costs `quantum`: to have seen
  /// nothing does not show that there is nothing.
  Estimate(const Series& series, double quantum);

  double mean = 0;
  double runs = 1;
  double spread = 0;    ///< The variance between runs.
  double sampling = 0;  ///< The sampling variance of one run.
  double freedom = 0;   ///< Of `spread`; 0 if it is assumed rather than measured.

  /// The same figures, had they come from that many runs.
  Estimate with_runs(double count) const;
  Estimate scaled(double factor) const;
  Interval interval(double tail) const;
};

/// Two estimates of one quantity.
struct Contrast {
  Contrast() = default;
  /// If `paired`, the runs took turns, and the noise that each pair shared cancels. A side with
  /// one run borrows the other's spread; if both have one, `assumed_spread` of the mean stands in.
  Contrast(const Series& old_runs, const Series& new_runs, double quantum, bool paired = false,
           double assumed_spread = 0);

  Estimate before;
  Estimate after;
  std::optional<double> correlation;  ///< Of paired runs.

  /// Of after - before.
  Interval difference(double tail) const;
  /// Of after / before - 1. Empty if either side has too few samples for a ratio.
  std::optional<Interval> growth(double tail) const;
};

}  // namespace memprof::analysis
