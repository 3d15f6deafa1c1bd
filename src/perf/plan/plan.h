#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "perf/plan/kernel.h"
#include "perf/plan/request.h"

namespace memprof::perf {

/// One kernel event, to be opened for each thread and CPU of the target.
struct Counter {
  perf_event_attr attr = {};
  size_t event = 0;            ///< Index into Plan::events.
  std::vector<uint32_t> cpus;  ///< Those that its PMU covers. Empty means all.
  /// The code of an event of the same PMU that must lead its group, and never samples.
  std::optional<uint64_t> leader_config;
  /// Its PMU cannot follow a task: it samples whole CPUs, and others' samples are dropped.
  bool whole_cpus = false;
  /// It takes over from the others of its event once they have given Plan::handover_samples.
  bool successor = false;
};

/// How a request will be met. Each attribute has been accepted by the kernel.
struct Plan {
  Source source = Source::kOther;  ///< The hardware's, if the timer runs beside it.
  std::string reason;
  std::vector<Event> events;  ///< The timer's come first.
  std::vector<Counter> counters;
  /// With rings of their own: one for each SPE PMU, and last one that reports context switches.
  std::vector<Counter> spe_counters;
  perf_event_attr tracker = {};  ///< Reports mappings and tasks.
  uint64_t handover_samples = 0;
  /// Samples of other operations are dropped, for a PMU that cannot choose between them.
  std::optional<Operation> only_operation;
  std::vector<std::string> notes;
};

/// Plans the requested source, or else the hardware's. Throws as Sampler's constructor does.
Plan make_plan(Kernel& kernel, const Request& request, const Target& target);

/// Whether an option rules out that the timer stands in for the hardware.
bool insists_on_hardware(const Request& request);

// The parts that the sources' planners share.

/// A disabled, inherited, user-mode event on the monotonic clock, whose records start alike.
perf_event_attr basic_attr(uint32_t type, uint64_t config);
/// Adds the user registers, on the architecture whose instructions are decoded.
void sample_registers(perf_event_attr& attr);
/// With -g, adds what the recorder unwinds: the registers and the top of the stack. The more
/// samples there are in a second, the less of it.
void copy_stacks(const Request& request, uint64_t rate_hz, perf_event_attr& attr);
/// An event that goes with `tracker`, with the request's call chains.
perf_event_attr sampling_attr(const perf_event_attr& tracker, const Request& request, uint32_t type,
                              uint64_t config);
/// Sets -c or -F, whichever was given, or else `default_hz` if the kernel allows that much.
void set_rate(const Kernel& kernel, const Request& request, uint64_t default_hz,
              perf_event_attr& attr);
perf_event_attr leader_attr(const Counter& counter);

/// The CPUs on which to open a counter: those of the target that are online now.
std::vector<uint32_t> counter_cpus(const Kernel& kernel, const Counter& counter,
                                   const Target& target);

/// Opens a counter once, on this process unless it needs whole CPUs, and closes it again.
/// Returns the errno value, or 0.
int try_counter(Kernel& kernel, const Counter& counter, const Target& target);

}  // namespace memprof::perf
