#include "analysis/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace memprof::analysis {
namespace {

/// From here on, Student's t is as good as normal.
constexpr double kNormalFreedom = 1e4;
/// A timer's samples come at even steps, so their counts vary less than random ones would. A spread
/// from enough runs may show that, down to this part of the sampling error.
constexpr double kTrustedFreedom = 4;
constexpr double kTrustedFloor = 0.5;

double square(double value) {
  return value * value;
}

namespace policies = boost::math::policies;
/// Computes in double, and answers figures that make no sense with NaN or infinity, as <cmath>
/// does.
using QuietDoubles = policies::policy<policies::promote_double<false>,
                                      policies::domain_error<policies::ignore_error>,
                                      policies::overflow_error<policies::ignore_error>,
                                      policies::evaluation_error<policies::ignore_error>>;

double normal_quantile(double tail) {
  return quantile(complement(boost::math::normal_distribution<double, QuietDoubles>(), tail));
}

double covariance(const Series& first, const Series& second) {
  const double first_mean = first.mean();
  const double second_mean = second.mean();
  double sum = 0;
  for (size_t i = 0; i < first.values.size(); ++i) {
    sum += (first.values[i] - first_mean) * (second.values[i] - second_mean);
  }
  return sum / static_cast<double>(first.values.size() - 1);
}

/// Half the width of the interval for a difference: Welch's, or the paired one.
double margin_between(const Estimate& a, const Estimate& b, std::optional<double> correlation,
                      double tail) {
  const double first = a.spread / a.runs;
  const double second = b.spread / b.runs;
  const auto doubt = [](double part, double freedom) {
    return square(part) / (freedom > 0 ? freedom : kNormalFreedom);
  };
  const double variance = first + second - 2 * correlation.value_or(0) * std::sqrt(first * second);
  const double trust = a.freedom + b.freedom >= kTrustedFreedom ? kTrustedFloor : 1;
  const double sampled =
      trust * normal_quantile(tail) * std::sqrt(a.sampling / a.runs + b.sampling / b.runs);
  if (!(variance > 0)) return sampled;
  double freedom = square(variance) / (doubt(first, a.freedom) + doubt(second, b.freedom));
  // Pairs, and a borrowed spread, have one estimate of it between them.
  if (correlation || a.runs == 1 || b.runs == 1) freedom = std::max(a.freedom, b.freedom);
  return std::max(sampled, student_quantile(tail, freedom > 0 ? freedom : kNormalFreedom) *
                               std::sqrt(variance));
}

void fill_in_spread(Estimate& single, const Estimate& other, double assumed_spread) {
  if (single.runs > 1) return;
  if (other.runs > 1 && other.mean > 0) {
    const double beyond_sampling = std::max(0.0, other.spread - other.sampling);
    single.spread = single.sampling + beyond_sampling * square(single.mean / other.mean);
  } else {
    single.spread = single.sampling + square(assumed_spread * single.mean);
  }
}

/// A spread from a few runs is itself uncertain, which widens an interval greatly. If the other
/// side has more runs, and they are as noisy, they vouch for it.
void vouch_for_spread(Estimate& few, const Estimate& many) {
  if (few.runs == 1 || few.runs >= many.runs || !(few.spread > 0 && many.mean > 0)) return;
  const double likeness = many.spread * square(few.mean / many.mean) / few.spread;
  const double lent = std::min(likeness, 1.0) * (many.runs - few.runs);
  // Runs that agreed by luck take on some of the other side's spread with its certainty.
  few.spread *= (few.freedom + lent * std::max(likeness, 1.0)) / (few.freedom + lent);
  few.freedom += lent;
}

}  // namespace

double student_quantile(double tail, double degrees_of_freedom) {
  if (degrees_of_freedom >= kNormalFreedom) return normal_quantile(tail);
  const boost::math::students_t_distribution<double, QuietDoubles> student(degrees_of_freedom);
  return quantile(complement(student, tail));
}

double Series::mean() const {
  if (values.empty()) return 0;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Series& Series::operator+=(const Series& other) {
  for (size_t i = 0; i < values.size(); ++i) values[i] += other.values[i];
  sampling_variance += other.sampling_variance;
  return *this;
}

Series& Series::operator-=(const Series& part) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::max(0.0, values[i] - part.values[i]);
  sampling_variance = std::max(0.0, sampling_variance - part.sampling_variance);
  return *this;
}

Estimate::Estimate(const Series& series, double quantum)
    : mean(series.mean()),
      runs(static_cast<double>(series.values.size())),
      spread(runs > 1 ? covariance(series, series) : 0),
      sampling(std::max(series.sampling_variance, square(quantum)) / runs),
      freedom(runs - 1) {}

Estimate Estimate::with_runs(double count) const {
  Estimate more = *this;
  more.runs = std::max(runs, count);
  more.freedom = std::max(freedom, more.runs - 1);
  return more;
}

Estimate Estimate::scaled(double factor) const {
  Estimate result = *this;
  result.mean *= factor;
  result.spread *= square(factor);
  result.sampling *= square(factor);
  return result;
}

Interval Estimate::interval(double tail) const {
  const double margin = margin_between({}, *this, std::nullopt, tail);
  return {mean - margin, mean + margin};
}

Contrast::Contrast(const Series& old_runs, const Series& new_runs, double quantum, bool paired,
                   double assumed_spread)
    : before(old_runs, quantum), after(new_runs, quantum) {
  if (paired && before.spread > 0 && after.spread > 0) {
    correlation = covariance(old_runs, new_runs) / std::sqrt(before.spread * after.spread);
  }
  fill_in_spread(before, after, assumed_spread);
  fill_in_spread(after, before, assumed_spread);
  vouch_for_spread(before, after);
  vouch_for_spread(after, before);
}

Interval Contrast::difference(double tail) const {
  const double margin = margin_between(before, after, correlation, tail);
  return {after.mean - before.mean - margin, after.mean - before.mean + margin};
}

std::optional<Interval> Contrast::growth(double tail) const {
  constexpr double kLeastSamples = 10;
  for (const Estimate& side : {before, after}) {
    if (!(square(side.mean) * side.runs > kLeastSamples * side.sampling)) return std::nullopt;
  }
  // Noise multiplies a cost, so the interval is symmetric in the logarithm of the ratio.
  const double margin = margin_between(before.scaled(1 / before.mean), after.scaled(1 / after.mean),
                                       correlation, tail);
  const double ratio = after.mean / before.mean;
  return Interval{ratio * std::exp(-margin) - 1, ratio * std::exp(margin) - 1};
}

}  // namespace memprof::analysis
