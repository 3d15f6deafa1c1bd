#include "record/sources/perf_source.h"

#include <algorithm>
#include <span>

#include "base/clock.h"

namespace memprof::record {

PerfSource::PerfSource(perf::Kernel& kernel, const perf::Request& request,
                       const perf::Target& target)
    : kernel_(kernel), sampler_(kernel, request, target) {}

void PerfSource::offer(Capabilities& capabilities) {
  capabilities.reports_tasks_first = true;
  if (sampler_.has_registers()) capabilities.breakpoints = &kernel_;
}

void PerfSource::describe(Run& run) {
  sampler_.describe_run(run);
  if (!sampler_.has_registers()) return;
  run.events.push_back({.name = "watchpoint",
                        .source = sampler_.source(),
                        .role = Event::Role::kEvidence,
                        .has_addresses = true});
}

uint64_t PerfSource::drain(Delivery& out) {
  const uint64_t began_ns = monotonic_ns();
  const size_t first = out.observations.size();
  sampler_.drain(out.observations);
  if (sampler_.monotonic()) return began_ns - kPublishingDelayNs;
  // The kernel's own clock cannot be read from here. But every ring has been drained since the
  // latest record of the previous drain was written.
  const uint64_t previous_ns = latest_ns_;
  for (const Observation& one : std::span(out.observations).subspan(first)) {
    latest_ns_ = std::max(latest_ns_, time_of(one));
  }
  return previous_ns;
}

}  // namespace memprof::record
