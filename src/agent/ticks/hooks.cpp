#include "agent/core/sampling_hooks.h"
#include "agent/probe/safe_pages.h"
#include "agent/ticks/fault_guard.h"
#include "agent/ticks/known_mappings.h"
#include "agent/ticks/tasks.h"
#include "agent/ticks/tick.h"
#include "agent/ticks/ticker.h"
#include "arch/host.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

/// Whether the agent is the source of samples, and so of tasks and mappings too.
bool is_source() {
  return settings().sample_period_ns != 0;
}

/// 0 if there is no use for ticks.
uint64_t tick_period() {
  if (is_source()) return settings().sample_period_ns;
  if (!arch::kHasProbe || settings().probe_period_ns == 0) return 0;
  // Probes are paced by their cost, so they look at every tick of the scheduler, or most.
  return settings().probe_period_ns / 2 + 1;
}

}  // namespace

void on_process_start() {
  if (tick_period() == 0) return;
  prepare_for_ticks();
  handle_ticks(on_tick, tick_period());
  if (!is_source()) return;
  const wire::TaskMessage exec = {.time_ns = monotonic_ns(), .name = thread_name()};
  send_message(wire::kExecMessage, exec);
  const uint64_t own_code[] = {reinterpret_cast<uint64_t>(&on_process_start)};
  announce_mappings(own_code, {}, exec.time_ns);
}

void on_thread_start(Thread& thread) {
  if (is_source() && thread.tid != process_id()) {
    // Which thread created it is not known, so its name comes with its first sample.
    send_message(wire::kForkMessage, wire::TaskMessage{monotonic_ns(), process_id(), process_id()});
  }
  start_ticks(state_of(thread));
}

void on_thread_exit(Thread& thread) {
  stop_ticks(state_of(thread));
  if (is_source()) send_message(wire::kExitMessage, wire::TaskMessage{monotonic_ns()});
}

void on_fork_child(Thread& thread, uint32_t parent_pid, uint32_t parent_tid, uint64_t fork_ns) {
  if (tick_period() == 0) return;
  state_of(thread) = {};
  reset_fault_guard();
  reset_known_mappings();
  reset_workspaces();
  if (is_source())
    send_message(wire::kForkMessage, wire::TaskMessage{fork_ns, parent_pid, parent_tid});
  start_ticks(state_of(thread));
}

void on_remapped(uintptr_t start, uintptr_t end, int fd) {
  if (tick_period() == 0 || ticks_abandoned()) return;
  note_file_mapping(start, end, fd);
  if (is_source()) forget_mappings(start, end);
}

void before_new_stack(std::span<const uint64_t> stack) {
  if (is_source() && !ticks_abandoned()) announce_mappings(stack, {}, monotonic_ns());
}

void on_unloaded() {
  if (is_source()) forget_mappings(0, UINT64_MAX);
}

}  // namespace memprof::agent::sampling
