#include "record/probe_latencies.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace memprof::record {
namespace {

/// Readings say how much longer a load took than a first-level hit, which takes four or five
/// cycles.
constexpr float kHitNs = 1.25F;
/// The clock may move in steps of 10 ns, so shorter readings mean something only on average.
constexpr float kSlowNs = 45;
/// A sample draws on about this many readings, from no further away than this.
constexpr size_t kNeighbours = 24;
constexpr uint64_t kReachNs = kSecondNs;
/// A sample waits this long for its batch to be written, at most.
constexpr uint64_t kKeptNs = 3 * kSecondNs;
constexpr uint64_t kAnyObject = 0;
/// The interrupt itself evicts lines: up to this share of the loads from a cached table then miss.
constexpr double kStrayMissShare = 0.02;

using Reading = ProbeLatencies::Reading;

std::span<const Reading> nearest(std::span<const Reading> series, uint64_t time_ns) {
  const auto distance = [&](const Reading& reading) {
    return std::max(reading.time_ns, time_ns) - std::min(reading.time_ns, time_ns);
  };
  auto first = std::ranges::lower_bound(series, time_ns, {}, &Reading::time_ns);
  auto last = first;
  while (static_cast<size_t>(last - first) < kNeighbours) {
    const uint64_t before = first == series.begin() ? UINT64_MAX : distance(first[-1]);
    const uint64_t after = last == series.end() ? UINT64_MAX : distance(*last);
    if (std::min(before, after) > kReachNs) break;
    before < after ? --first : ++last;
  }
  return {first, last};
}

struct ReadingTotals {
  double ns = 0;
  double count = 0;
};

ReadingTotals totals_of(std::span<const Reading> readings, bool slow) {
  ReadingTotals totals;
  for (const Reading& reading : readings) {
    if (reading.slow == slow) totals = {totals.ns + reading.total_ns, totals.count + reading.count};
  }
  return totals;
}

/// Where probes have means of their own, their median leaves out those that were disturbed.
double fast_latency_ns(std::span<const Reading> readings, ReadingTotals fast) {
  constexpr uint16_t kEnoughForMean = 16;
  std::array<double, kNeighbours> means = {};
  size_t count = 0;
  for (const Reading& reading : readings) {
    if (!reading.slow && reading.count >= kEnoughForMean) means[count++] = reading.mean_ns();
  }
  if (count < 3) return fast.ns / fast.count;
  std::nth_element(means.begin(), means.begin() + count / 2, means.begin() + count);
  return means[count / 2];
}

/// The latency at `point`, from 0 to 1, of the time that the readings stand for. 0 if they say
/// too little.
uint64_t draw(std::span<const Reading> readings, double point) {
  constexpr double kLeastFastCount = 3;
  const ReadingTotals slow = totals_of(readings, true);
  const ReadingTotals fast = totals_of(readings, false);
  if (slow.count == 0 && fast.count < kLeastFastCount) return 0;
  const double fast_ns =
      fast.count == 0 ? 0 : std::max<double>(fast_latency_ns(readings, fast), kHitNs);
  const double own_share =
      slow.count == 0 ? 0 : std::max(0.0, 1 - kStrayMissShare * fast.count / slow.count);

  double point_ns = point * (slow.ns * own_share + fast_ns * fast.count);
  for (const Reading& reading : readings) {
    if (!reading.slow) continue;
    point_ns -= reading.total_ns * own_share;
    if (point_ns < 0) return std::lround(reading.mean_ns());
  }
  return std::lround(fast_ns);
}

}  // namespace

void ProbeLatencies::add(const Probe& probe, const ObjectAt& object_at) {
  for (const ProbedLoad& load : probe.loads) {
    const float latency_ns = kHitNs + load.extra_ns;
    const bool slow = latency_ns >= kSlowNs;
    for (const uint64_t object : {object_at(load.addr), kAnyObject}) {
      Series& series = series_[{{probe.pid, load.ip}, object}];
      // A probe adds at most two readings to a series.
      const auto last_two = std::span(series).last(std::min<size_t>(series.size(), 2));
      const auto same = std::ranges::find_if(last_two, [&](const Reading& reading) {
        return reading.time_ns == probe.time_ns && reading.slow == slow;
      });
      Reading& reading = same != last_two.end()
                             ? *same
                             : series.emplace_back(probe.time_ns, 0.0F, uint16_t{0}, slow);
      reading.total_ns += latency_ns;
      ++reading.count;
    }
  }
  if (probe.time_ns > forgotten_ns_ + kKeptNs + kReachNs) forget_before(probe.time_ns - kKeptNs);
}

void ProbeLatencies::forget_before(uint64_t time_ns) {
  forgotten_ns_ = time_ns;
  for (auto it = series_.begin(); it != series_.end();) {
    std::erase_if(it.value(), [&](const Reading& reading) { return reading.time_ns < time_ns; });
    it = it->second.empty() ? series_.erase(it) : std::next(it);
  }
}

void ProbeLatencies::assign(Batch& batch, std::span<const uint64_t> objects) {
  if (series_.empty()) return;
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!DataSource(batch[Column::kDataSrc][i]).loads()) continue;
    const auto found = series_.find({{batch[Column::kPid][i], batch[Column::kIp][i]}, objects[i]});
    if (found == series_.end()) continue;
    // Steps of the golden ratio cover the interval more evenly than random numbers do.
    phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
    const uint64_t latency = draw(nearest(found->second, batch[Column::kTime][i]), phase_);
    batch[Column::kLatency][i] = latency;
    any_ |= latency != 0;
  }
}

}  // namespace memprof::record
