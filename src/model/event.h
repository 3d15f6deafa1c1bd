#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/data_source.h"

namespace memprof {

/// How samples were taken. kOther is any perf.data event that says nothing about memory.
/// The values of the enumerations in `model` are stored in recordings, so each keeps its value.
enum class Source : uint8_t { kOther = 0, kPebs, kIbs, kTimer, kSignal, kFaults, kSpe };

std::string_view source_name(Source source);
std::optional<Source> parse_source(std::string_view name);
constexpr bool is_hardware(Source source) {
  return source == Source::kPebs || source == Source::kIbs || source == Source::kSpe;
}
constexpr bool samples_time(Source source) {
  return source == Source::kTimer || source == Source::kSignal;
}

/// Samples that were due and are not in the recording. Each is counted once.
struct Losses {
  uint64_t ring = 0;       ///< Found the ring full.
  uint64_t hardware = 0;   ///< Dropped by the PMU.
  uint64_t throttled = 0;  ///< Spans, not samples: the kernel does not count those.
  uint64_t gaps = 0;       ///< Spans in which SPE had stopped, because its ring was full.
  /// Stretches of SPE's ring in which it dropped samples, because it was still following another.
  uint64_t collisions = 0;

  Losses& operator+=(const Losses& other);
  bool operator==(const Losses&) const = default;
};

enum class LatencyUnit : uint8_t {
  kNone = 0,
  kCycles = 1,    ///< From the PMU, for every sample.
  kProbedNs = 2,  ///< From the probe, for the samples whose latency is not 0.
};

/// One kind of sample. Its costs are never added to another's.
struct Event {
  enum class Role : uint8_t {
    kCost = 0,       ///< Gets a table in reports.
    kEvidence = 1,   ///< Watchpoint hits: they show who touches a line, and cost nothing.
    kTracking = 2,   ///< Carries only mappings and tasks.
    kFaultCost = 3,  ///< Page faults beside a timer. A period is kernel ns, and in no `cost`.
  };

  std::string name;
  Source source = Source::kOther;
  Role role = Role::kCost;
  Operation operation = Operation::kUnknown;  ///< Known if the event fires for one kind only.
  LatencyUnit latency_unit = LatencyUnit::kNone;
  uint32_t latency_threshold = 0;  ///< Only loads slower than this many cycles were sampled.
  bool has_addresses = false;
  bool has_data_source = false;
  bool has_ins_latency = false;
  bool has_phys_addresses = false;
  bool has_skid = false;
  bool has_callers = false;
  bool has_kernel = false;  ///< Kernel code was sampled too.

  // The perf_event_attr that it was opened with.
  uint32_t attr_type = 0;
  uint64_t attr_config = 0;
  uint64_t attr_config1 = 0;
  uint32_t precise_level = 0;

  Losses lost;

  bool operator==(const Event&) const = default;
};

/// The unit of the event's costs: "ns", "cycles", "faults" or "events".
std::string_view cost_unit(const Event& event);

/// Whether one of them samples CPU time, alone or beside the hardware.
bool has_time(std::span<const Event> events);
/// Whether it is IBS with a period of cycles, not operations. Its costs are good for shares only.
bool counts_cycles(const Event& event);
/// Whether it samples only the small cores of a hybrid CPU.
bool is_of_small_cores(const Event& event);

/// Whether a sample costs max(latency, 1) x period, rather than its period alone.
constexpr bool cost_includes_latency(const Event& event) {
  return event.latency_unit == LatencyUnit::kCycles;
}

}  // namespace memprof
