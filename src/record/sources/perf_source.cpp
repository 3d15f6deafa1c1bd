#include "record/sources/perf_source.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "base/clock.h"
#include "system/process_status.h"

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
  for (const std::string& name : hidden_programs_) {
    run.notes.push_back(fmt::format(
        "{} was not sampled, because the kernel hides a program that is set-uid or set-gid, has "
        "file capabilities or cannot be read; record a plain copy of it",
        name));
  }
  if (!sampler_.has_registers()) return;
  run.events.push_back({.name = "watchpoint",
                        .source = Source::kTimer,
                        .role = Event::Role::kEvidence,
                        .has_addresses = true});
}

uint64_t PerfSource::drain(Delivery& out) {
  const uint64_t began_ns = monotonic_ns();
  const size_t first = out.observations.size();
  sampler_.drain(out.observations);
  const auto fresh = std::span(out.observations).subspan(first);
  // Tasks and mappings follow the samples.
  for (auto one = fresh.rbegin(); one != fresh.rend() && !std::get_if<RawSample>(&*one); ++one) {
    if (const auto* task = std::get_if<TaskEvent>(&*one)) notice_hiding(*task);
  }
  if (sampler_.monotonic()) return std::min(began_ns, sampler_.complete_ns()) - kPublishingDelayNs;
  // The kernel's own clock cannot be read from here. But every ring has been drained since the
  // latest record of the previous drain was written.
  const uint64_t previous_ns = latest_ns_;
  for (const Observation& one : fresh) {
    latest_ns_ = std::max(latest_ns_, time_of(one));
  }
  return previous_ns;
}

// When an exec makes a process undumpable, the kernel ends its events as if it had exited: see
// begin_new_exec in fs/exec.c. But it lives on, and we may no longer inspect it.
void PerfSource::notice_hiding(const TaskEvent& task) {
  constexpr size_t kMostNames = 4;
  if (task.kind != TaskEvent::Kind::kExit || task.pid != task.tid) return;
  const auto status = system::read_process_status(static_cast<pid_t>(task.pid));
  if (status && !status->exiting && status->arguments_start == 0 &&
      hidden_programs_.size() < kMostNames) {
    hidden_programs_.insert(status->name);
  }
}

}  // namespace memprof::record
