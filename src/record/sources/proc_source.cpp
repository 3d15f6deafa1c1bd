#include "record/sources/proc_source.h"

#include <algorithm>
#include <utility>

#include "system/kernel_mappings.h"
#include "system/process_status.h"
#include "system/processes.h"

namespace memprof::record {

uint64_t ProcSource::drain(Delivery& out) {
  if (std::exchange(is_drained_, true)) return UINT64_MAX;
  const auto add = [&out](auto observations) {
    for (auto& one : observations) out.observations.emplace_back(std::move(one));
  };
  if (scope_.are_running) {
    for (const pid_t pid : scope_.pids.empty() ? system::list_processes() : scope_.pids) {
      add(system::read_thread_names(pid, 0));
      add(system::read_mappings(pid, 0));
    }
  }
  if (scope_.with_kernel) add(system::read_kernel_mappings());
  return UINT64_MAX;
}

void ProcSource::start() {
  is_started_ = true;
  count_kernel_time();
  kernel_ns_ = 0;
}

void ProcSource::describe(Run& run) {
  if (!is_started_ || scope_.with_kernel) return;
  count_kernel_time();
  run.unsampled_ns = kernel_ns_;
}

void ProcSource::count_kernel_time() {
  const auto count = [this](pid_t pid, uint64_t total_ns) {
    kernel_ns_ += total_ns - std::min(total_ns, std::exchange(kernel_ns_by_pid_[pid], total_ns));
  };
  if (scope_.pids.empty()) count(0, system::system_kernel_ns());
  for (const pid_t pid : scope_.pids) {
    if (const auto status = system::read_process_status(pid)) count(pid, status->kernel_ns);
  }
}

}  // namespace memprof::record
