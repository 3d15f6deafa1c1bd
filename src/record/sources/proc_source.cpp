#include "record/sources/proc_source.h"

#include <algorithm>

#include "base/clock.h"
#include "system/kernel_mappings.h"
#include "system/processes.h"

namespace memprof::record {

uint64_t ProcSource::drain(Delivery& out) {
  if (!std::exchange(is_drained_, true)) add_running(out.observations);
  if (scope_.fault_event && usage_.minor_faults != delivered_faults_) {
    const auto pid = static_cast<uint64_t>(scope_.pids.front());
    const uint64_t before = std::exchange(delivered_faults_, usage_.minor_faults);
    out.observations.emplace_back(RawSample{{.event = *scope_.fault_event,
                                             .time_ns = measured_ns_,
                                             .pid = pid,
                                             .tid = pid,
                                             .period = usage_.minor_faults - before}});
  }
  return UINT64_MAX;
}

void ProcSource::add_running(std::vector<Observation>& out) const {
  const auto add = [&out](auto observations) {
    for (auto& one : observations) out.emplace_back(std::move(one));
  };
  if (scope_.are_running) {
    for (const pid_t pid : scope_.pids.empty() ? system::list_processes() : scope_.pids) {
      add(system::read_thread_names(pid, 0));
      add(system::read_mappings(pid, 0));
    }
  }
  if (scope_.with_kernel) add(system::read_kernel_mappings());
}

void ProcSource::start() {
  is_measuring_ = true;
  measure();
  usage_ = {};
  usage_.is_started = true;
  if (!scope_.are_running) return;
  for (const pid_t pid : scope_.pids) {
    for (const pid_t child : system::list_children(pid)) {
      usage_.has_unsampled_children |= std::ranges::count(scope_.pids, child) == 0;
    }
  }
}

void ProcSource::stop() {
  measure();
  is_measuring_ = false;
}

void ProcSource::describe(Run& run) {
  measure();
  // The timer sees no kernel code, whatever the hardware beside it does.
  if (!scope_.with_kernel || has_time(run.events)) run.unsampled_ns = usage_.kernel_ns;
  if (!scope_.fault_event) return;
  run.events.push_back(
      {.name = "page-faults", .source = Source::kFaults, .role = Event::Role::kFaultCost});
}

void ProcSource::measure() {
  if (!is_measuring_) return;
  const uint64_t now_ns = monotonic_ns();
  usage_.elapsed_ns += now_ns - std::exchange(measured_ns_, now_ns);
  const auto count = [this](system::CpuUsage& known, const system::CpuUsage& total) {
    using system::CpuUsage;
    for (const auto part : {&CpuUsage::user_ns, &CpuUsage::kernel_ns, &CpuUsage::children_user_ns,
                            &CpuUsage::minor_faults}) {
      usage_.*part += total.*part - std::min(total.*part, known.*part);
    }
    known = total;
  };
  if (scope_.pids.empty()) count(totals_.back(), system::read_system_usage());
  for (size_t i = 0; i < scope_.pids.size(); ++i) {
    const auto status = system::read_process_status(scope_.pids[i]);
    if (status) count(totals_[i], status->usage);
  }
}

}  // namespace memprof::record
