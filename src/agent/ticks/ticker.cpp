#include "agent/ticks/ticker.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <span>
#include <utility>

#include "agent/core/agent.h"
#include "agent/core/restrictions.h"
#include "agent/ticks/signal_stack.h"
#include "agent/ticks/system.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

constexpr int kTickSignal = 32;
/// The kernel's encodings of the calling thread's time as scheduler ticks find it: in any mode, and
/// in user mode. They have no names in POSIX.
constexpr clockid_t kThreadTickClock = -8 | 4 | 0;
constexpr clockid_t kThreadUserClock = -8 | 4 | 1;

constinit TickHandler tick_handler = nullptr;
constinit uint64_t tick_period_ns = 0;
constinit Gate tick_gate;
/// What would have happened to the signal without the agent.
constinit SignalAction displaced;

/// Each thread's timer, as its id plus 1, so that any thread can delete them all.
MEMPROF_LARGE constinit std::array<std::atomic<int>, 1 << 15> timer_slots = {};
constinit std::atomic<size_t> timer_slots_used = 0;

std::span<std::atomic<int>> used_timer_slots() {
  return std::span(timer_slots).first(timer_slots_used);
}

/// Null, and the timer is deleted, if the table is full.
std::atomic<int>* enter_timer(int timer) {
  for (size_t i = 0; i < timer_slots.size(); ++i) {
    int vacant = 0;
    if (timer_slots[i] != 0 || !timer_slots[i].compare_exchange_strong(vacant, timer + 1)) continue;
    size_t used = timer_slots_used;
    while (used <= i && !timer_slots_used.compare_exchange_weak(used, i + 1)) {
    }
    return &timer_slots[i];
  }
  system_call(SYS_timer_delete, timer);
  return nullptr;
}

void delete_timer(std::atomic<int>& slot) {
  if (const int entry = slot.exchange(0)) system_call(SYS_timer_delete, entry - 1);
}

ThreadTimes read_thread_times() {
  const auto read = [](clockid_t clock) {
    timespec now = {};
    system_call(SYS_clock_gettime, clock, &now);
    return now.tv_sec * kSecondNs + now.tv_nsec;
  };
  return {read(kThreadUserClock), read(kThreadTickClock), read(CLOCK_THREAD_CPUTIME_ID)};
}

/// Ticks miss a thread that is often switched between them, so they only say what share of its
/// exact time was the program's own.
uint64_t user_time_between(const ThreadTimes& before, const ThreadTimes& after) {
  const auto user = static_cast<double>(after.user_ticks_ns - before.user_ticks_ns);
  const auto all = static_cast<double>(after.all_ticks_ns - before.all_ticks_ns);
  const auto exact = static_cast<double>(after.exact_ns - before.exact_ns);
  return user == 0 ? 0 : static_cast<uint64_t>(exact * user / std::max(user, all));
}

void pass_on(siginfo_t* info, ucontext_t* context) {
  const auto handler = reinterpret_cast<uintptr_t>(displaced.handler);
  if (handler == reinterpret_cast<uintptr_t>(SIG_IGN)) return;
  if (handler == reinterpret_cast<uintptr_t>(SIG_DFL)) {
    exchange_action(kTickSignal, &displaced);
    return raise_again(info);
  }
  // A cancellation unwinds from here, and its cleanup runs under the mask that is in force.
  SignalMask interrupted = 0;
  std::memcpy(&interrupted, &context->uc_sigmask, sizeof interrupted);
  change_mask(SIG_SETMASK, interrupted | mask_for(kTickSignal));
  displaced.handler(kTickSignal, info, context);
}

void on_tick_signal(int, siginfo_t* info, void* raw_context) {
  auto* context = static_cast<ucontext_t*>(raw_context);
  if (info->si_code != SI_TIMER) return pass_on(info, context);
  // A runtime that has taken over the thread pointer, as Go's does without cgo, has left the C
  // library unusable.
  if (info->si_value.sival_ptr != __builtin_thread_pointer()) return;
  const Gate::Pass pass(tick_gate);
  Thread* thread = current_thread();
  if (thread == nullptr || !pass) return;
  ThreadState& state = state_of(*thread);
  if (!is_active()) return stop_ticks(state);

  const int program_errno = errno;
  const ThreadTimes now = read_thread_times();
  const ThreadTimes before = std::exchange(state.times, now);
  uint64_t user_ns = user_time_between(before, now);
  // A thread's first tick also stands for the time after its last, and for threads like it that
  // no tick met.
  if (!std::exchange(state.has_ticked, true))
    user_ns = std::max(user_ns, now.user_ticks_ns - before.user_ticks_ns);
  if (user_ns != 0) tick_handler(*thread, *context, user_ns);
  errno = program_errno;
}

}  // namespace

void handle_ticks(TickHandler handler, uint64_t period_ns) {
  tick_handler = handler;
  tick_period_ns = period_ns;
  reclaim_tick_signal();
}

void reclaim_tick_signal() {
  if (tick_handler == nullptr) return;
  const SignalAction current = exchange_action(kTickSignal, nullptr);
  if (current.handler != on_tick_signal && !kernel_gate.is_closed()) displaced = current;
  const SignalAction action = action_for(on_tick_signal, true);
  exchange_action(kTickSignal, &action);
}

bool has_ticks() {
  return tick_handler != nullptr;
}

void start_ticks(Thread& thread) {
  const Gate::Pass pass(tick_gate);
  if (tick_handler == nullptr || !pass) return;
  ThreadState& state = state_of(thread);
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTickSignal;
  event.sigev_value.sival_ptr = __builtin_thread_pointer();
  event._sigev_un._tid = static_cast<pid_t>(system_call(SYS_gettid));
  int timer = 0;
  if (!install_signal_stack(state.stacks, thread.stack_allowance) ||
      system_call(SYS_timer_create, kThreadUserClock, &event, &timer) != 0 ||
      (state.timer = enter_timer(timer)) == nullptr) {
    return report_obstacle(wire::Obstacle::kNoTimer);
  }
  state.times = read_thread_times();
  const timespec period = {static_cast<time_t>(tick_period_ns / kSecondNs),
                           static_cast<long>(tick_period_ns % kSecondNs)};
  const itimerspec schedule = {period, period};
  system_call(SYS_timer_settime, timer, 0, &schedule, 0);
}

void stop_ticks(ThreadState& state) {
  if (std::atomic<int>* slot = std::exchange(state.timer, nullptr)) delete_timer(*slot);
}

void abandon_ticks() {
  tick_gate.close();
  for (std::atomic<int>& slot : used_timer_slots()) delete_timer(slot);
}

void reset_ticks() {
  tick_gate.forget_other_threads();
  for (std::atomic<int>& slot : used_timer_slots()) slot = 0;
  timer_slots_used = 0;
}

}  // namespace memprof::agent::sampling
