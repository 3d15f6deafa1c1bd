#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/hash.h"
#include "model/observation.h"
#include "model/sample.h"

namespace memprof::record {

/// Values for AgentOptions::probe_period_ns: by default, and with --probe.
inline constexpr uint64_t kDefaultProbePeriodNs = 12 * kMillisecondNs;
inline constexpr uint64_t kFastProbePeriodNs = 4 * kMillisecondNs;

/// Gives sampled loads the latencies that probes measured for the same instruction on the same
/// object, at about the same time.
///
/// A sample stands for time, and an instruction's time goes mostly to its slow executions. So each
/// reading is drawn in proportion to its length, as hardware samples are weighted by theirs.
/// The steps of a chase each wait for the one before, so there it is their mean that counts.
class ProbeLatencies {
 public:
  /// A number, not 0, that is equal for the addresses of one object.
  using ObjectAt = std::function<uint64_t(uint64_t addr)>;

  struct Loads {
    float count = 0;
    float total_ns = 0;

    float mean_ns() const { return total_ns / count; }
  };
  /// The executions of one instruction on one object, within one probe.
  struct Reading {
    uint64_t time_ns = 0;
    Loads fast;
    Loads slow;      ///< Each was long enough for the clock to measure it alone.
    float hops = 0;  ///< Of all those, the steps of a chase.
  };

  /// In time order.
  void add(const Probe& probe, const ObjectAt& object_at);

  /// The latency in ns for a sample of that object, or 0 if it is no load or no probe saw it.
  /// It draws on probes before and after the sample, so ask when some later ones have been added.
  uint64_t latency_of(const Sample& sample, uint64_t object);

  /// Whether any sample has got a latency.
  bool any() const { return any_; }

 private:
  using Series = std::vector<Reading>;
  using Key = std::pair<std::pair<uint64_t, uint64_t>, uint64_t>;  ///< pid, ip, object

  void forget_before(uint64_t time_ns);

  HashMap<Key, Series> series_;
  uint64_t forgotten_ns_ = 0;
  double phase_ = 0;
  bool any_ = false;
};

}  // namespace memprof::record
