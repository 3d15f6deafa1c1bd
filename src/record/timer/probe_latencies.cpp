#include "record/timer/probe_latencies.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "model/access_trace.h"

namespace memprof::record {
namespace {

/// Readings say how much longer a load took than a first-level hit, which takes four or five
/// cycles.
constexpr float kHitNs = 1.25F;
/// A sample draws on about this many readings, from no further away than this.
constexpr size_t kNeighbours = 24;
constexpr uint64_t kReachNs = kSecondNs;
/// A sample waits this long for its latency, at most.
constexpr uint64_t kKeptNs = 3 * kSecondNs;
constexpr uint64_t kAnyObject = 0;
/// The interrupt itself evicts lines: up to this share of the loads from a cached table then miss.
constexpr double kStrayMissShare = 0.02;
/// A probe with this many loads can be judged alone.
constexpr double kEnoughLoads = 16;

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

/// What readings say together.
struct Mixture {
  double count = 0;
  double slow_share = 0;
  double fast_ns = 0;
};

Mixture mixture_of(std::span<const Reading> readings) {
  double fast_count = 0;
  double slow_count = 0;
  double fast_total_ns = 0;
  for (const Reading& reading : readings) {
    fast_count += reading.fast.count;
    slow_count += reading.slow.count;
    fast_total_ns += reading.fast.total_ns;
  }
  const double count = fast_count + slow_count;
  return {count, slow_count / count, fast_total_ns / std::max(fast_count, 1.0)};
}

/// One probe that found the caches cold would outweigh dozens that did not. Where probes have
/// enough loads to be judged alone, quantiles leave it out.
Mixture steady_mixture_of(std::span<const Reading> readings) {
  std::vector<Mixture> alone;
  for (const Reading& reading : readings) {
    const Mixture one = mixture_of({&reading, 1});
    if (one.count >= kEnoughLoads) alone.push_back(one);
  }
  Mixture all = mixture_of(readings);
  if (alone.size() < 2 || 2 * alone.size() < readings.size()) return all;
  std::ranges::sort(alone, {}, &Mixture::slow_share);
  all.slow_share = alone[(alone.size() - 1) / 2].slow_share;
  // Every interrupt pushes some lines a level down, so the less disturbed probes are the truer.
  std::erase_if(alone, [](const Mixture& one) { return one.slow_share > 0.5; });
  std::ranges::sort(alone, {}, &Mixture::fast_ns);
  if (!alone.empty()) all.fast_ns = alone[alone.size() / 4].fast_ns;
  return all;
}

/// The latency at `point`, from 0 to 1, of the time that the readings stand for. 0 if they say
/// too little.
uint64_t draw(std::span<const Reading> readings, double point) {
  constexpr double kLeastFastLoads = 3;
  if (readings.empty()) return 0;
  const Mixture all = mixture_of(readings);
  if (all.slow_share == 0 && all.count < kLeastFastLoads) return 0;
  const Mixture steady = steady_mixture_of(readings);
  const double fast_share = 1 - steady.slow_share;
  const double fast_ns = std::max<double>(steady.fast_ns, kHitNs);
  const double own_slow_share = steady.slow_share - kStrayMissShare * fast_share;
  if (own_slow_share <= 0) return std::lround(fast_ns);

  // A few misses among many hits are also what a cold cache or an interrupt gives. On a busy
  // machine there may be no second probe to tell, and then nothing is claimed.
  const auto witnesses =
      std::ranges::count_if(readings, [](const Reading& one) { return one.slow.count != 0; });
  if (witnesses == 1 && all.count >= kEnoughLoads && all.slow_share < 0.5) return 0;

  double slow_ns = 0;
  double hops = 0;
  for (const Reading& reading : readings) {
    slow_ns += reading.slow.total_ns;
    hops += reading.hops;
  }
  const bool is_chase = 2 * hops > all.count;
  // A chase draws among its slow readings only, and each is then mixed with the fast ones.
  const double fast_total_ns = all.count * fast_share * fast_ns * all.slow_share / own_slow_share;
  double point_ns = point * (slow_ns + (is_chase ? 0 : fast_total_ns));
  for (const Reading& reading : readings) {
    point_ns -= reading.slow.total_ns;
    if (point_ns >= 0) continue;
    return std::lround(std::lerp(fast_ns, reading.slow.mean_ns(), is_chase ? own_slow_share : 1));
  }
  return std::lround(fast_ns);
}

}  // namespace

void ProbeLatencies::add(const Probe& probe, const ObjectAt& object_at) {
  for (const ProbedLoad& load : probe.loads) {
    const float latency_ns = kHitNs + load.extra_ns;
    for (const uint64_t object : {object_at(load.addr), kAnyObject}) {
      Series& series = series_[{{probe.pid, load.ip}, object}];
      if (series.empty() || series.back().time_ns < probe.time_ns)
        series.push_back({probe.time_ns});
      Loads& loads = latency_ns < kSureMissNs ? series.back().fast : series.back().slow;
      loads = {loads.count + 1, loads.total_ns + latency_ns};
      series.back().hops += load.is_hop ? 1 : 0;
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

uint64_t ProbeLatencies::latency_of(const Sample& sample, uint64_t object) {
  if (!DataSource(sample.data_src).loads()) return 0;
  const auto found = series_.find({{sample.pid, sample.ip}, object});
  if (found == series_.end()) return 0;
  // Steps of the golden ratio cover the interval more evenly than random numbers do.
  phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
  const uint64_t latency = draw(nearest(found->second, sample.time_ns), phase_);
  any_ |= latency != 0;
  return latency;
}

}  // namespace memprof::record
