#pragma once

// What SPE's records mean, in a perf.data and in a live ring alike.

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "model/sample.h"
#include "perf/abi/spe_packets.h"

namespace memprof::perf {

/// Whose codes a core uses to say where a load was served.
enum class SpeCore : uint8_t { kUnknown, kArm, kAmpereOne, kHiSilicon };

SpeCore spe_core(uint64_t midr);

/// What an SPE event with these attributes measures.
Event spe_event(const perf_event_attr& attr, std::string name);
/// The period that the kernel silently puts in place of `wanted`.
uint64_t spe_period(uint64_t wanted, uint64_t least);

/// The sample of a load or store that retired, without its event, time, thread, CPU and period.
std::optional<Sample> spe_sample(const SpeRecord& record, SpeCore core);

/// What an SPE event turned out to give, and to miss.
class SpeTally {
 public:
  /// `sample` is complete.
  void add(const Sample& sample, SpeCore core);
  /// The flags of an AUX record.
  void add_range(uint64_t flags);
  void add_gap_ns(uint64_t ns) { gap_ns_ += ns; }

  /// Adds the losses, and takes back from `event` what its samples never had.
  void describe(Event& event, std::vector<std::string>& notes) const;

 private:
  Losses lost_;
  uint64_t gap_ns_ = 0;
  uint64_t longest_latency_ = 0;
  bool any_sample_ = false;
  bool any_physical_ = false;
  bool any_unknown_core_ = false;
  bool any_unknown_process_ = false;
};

}  // namespace memprof::perf
