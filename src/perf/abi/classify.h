#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>

#include "model/event.h"
#include "perf/abi/sample_format.h"

namespace memprof::perf {

/// What kind of PMU an attribute is for, which its type number alone does not tell.
enum class PmuKind : uint8_t { kOther, kIntelCore, kIbsOp, kArmSpe };

/// What an event with these attributes measures.
Event classify_event(const perf_event_attr& attr, PmuKind pmu, std::string name);

/// Whether an Intel event code is one that takes a latency threshold.
bool is_load_latency(uint64_t config);

/// Whether it is a PEBS event that only cores from Alder Lake on have.
bool is_of_recent_core(const Event& event);

/// What an event's samples turned out to hold. The attributes ask for the same fields on every
/// CPU, and one that cannot fill a field gives zeros.
class FieldsSeen {
 public:
  void add(const SampleView& sample) {
    ++samples_;
    addr_ |= sample.addr();
    latency_ |= sample.latency();
    ins_latency_ |= sample.ins_latency();
  }

  uint64_t samples() const { return samples_; }

  /// Takes back from `event` what its samples never had.
  void correct(Event& event) const;

 private:
  uint64_t samples_ = 0;
  uint64_t addr_ = 0;
  uint64_t latency_ = 0;
  uint64_t ins_latency_ = 0;
};

}  // namespace memprof::perf
