#include <sys/resource.h>

#include "agent/core/next.h"
#include "agent/core/restrictions.h"
#include "agent/core/sampling_hooks.h"
#include "agent/probe/safe_pages.h"
#include "agent/ticks/fault_guard.h"
#include "agent/ticks/known_mappings.h"
#include "agent/ticks/signal_stack.h"
#include "agent/ticks/tasks.h"
#include "agent/ticks/tick.h"
#include "agent/ticks/ticker.h"
#include "arch/host.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

/// Before glibc 2.34, loading libpthread takes the tick signal away. Nothing tells when its
/// constructor has run, so the agent then looks whenever a thread or a stack is new.
constinit bool may_lose_signal = false;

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
  may_lose_signal = next_pthread_cancel.get() == nullptr;
  prepare_for_ticks();
  handle_ticks(on_tick, tick_period());
  on_signal_limit();
  if (!is_source()) return;
  const wire::TaskMessage exec = {.time_ns = monotonic_ns(), .name = thread_name()};
  send_message(wire::kExecMessage, exec);
  const uint64_t own_code[] = {reinterpret_cast<uint64_t>(&on_process_start)};
  announce_mappings(own_code, {}, exec.time_ns);
}

void on_process_exit() {
  note_if_brief();
}

void on_thread_start(Thread& thread) {
  if (may_lose_signal) reclaim_tick_signal();
  if (is_source() && is_active() && thread.tid != process_id()) {
    // Which thread created it is not known, so its name comes with its first sample.
    send_message(wire::kForkMessage, wire::TaskMessage{monotonic_ns(), process_id(), process_id()});
  }
  start_ticks(thread);
}

void on_thread_exit(Thread& thread) {
  stop_ticks(state_of(thread));
  remove_signal_stack(state_of(thread).stacks);
  if (is_source() && is_active())
    send_message(wire::kExitMessage, wire::TaskMessage{monotonic_ns()});
}

void forget_parent() {
  if (!has_ticks()) return;
  reset_ticks();
  reset_fault_guard();
  reset_known_mappings();
  reset_workspaces();
}

void on_fork_child(Thread& thread, uint32_t parent_pid, uint32_t parent_tid, uint64_t fork_ns) {
  if (tick_period() == 0) return;
  state_of(thread) = {.stacks = state_of(thread).stacks};
  if (is_source())
    send_message(wire::kForkMessage, wire::TaskMessage{fork_ns, parent_pid, parent_tid});
  start_ticks(thread);
}

void on_remapped(uintptr_t start, uintptr_t end, int fd) {
  if (tick_period() == 0 || !is_active()) return;
  note_file_mapping(start, end, fd);
  if (is_source()) forget_mappings(start, end);
}

void before_new_stack(std::span<const uint64_t> stack) {
  if (may_lose_signal) reclaim_tick_signal();
  if (is_source() && is_active()) announce_mappings(stack, {}, monotonic_ns());
}

void on_unloaded() {
  if (is_source()) forget_mappings(0, UINT64_MAX);
}

void on_signal_limit() {
  // Each timer holds one of the user's pending signals, and a program with so few needs them all.
  constexpr rlim_t kFewSignals = 128;
  rlimit limit = {RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &limit);
  if (!has_ticks() || limit.rlim_cur >= kFewSignals) return;
  abandon_ticks();
  report_obstacle(wire::Obstacle::kNoTimer);
}

void on_stand_down(Thread* thread) {
  if (!has_ticks()) return;
  abandon_ticks();
  expect_program_stacks();
  release_workspaces();
  release_known_mappings();
  if (thread != nullptr && !is_signal_stack_borrowed())
    remove_signal_stack(state_of(*thread).stacks);
}

}  // namespace memprof::agent::sampling
