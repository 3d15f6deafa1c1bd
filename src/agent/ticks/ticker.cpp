#include "agent/ticks/ticker.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <utility>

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
constinit std::atomic<bool> abandoned = false;
constinit std::atomic<bool> use_alternate_stack = false;
/// What would have happened to the signal without the agent.
constinit SignalAction displaced;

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
  Thread* thread = current_thread();
  if (thread == nullptr || abandoned) return;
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
  if (tick_handler == nullptr || abandoned) return;
  const SignalAction current = exchange_action(kTickSignal, nullptr);
  if (current.handler != on_tick_signal) displaced = current;
  if ((current.flags & SA_ONSTACK) != 0) use_alternate_stack = true;
  const SignalAction action = action_for(on_tick_signal, use_alternate_stack);
  exchange_action(kTickSignal, &action);
}

void tick_on_alternate_stack() {
  if (!use_alternate_stack.exchange(true)) reclaim_tick_signal();
}

void start_ticks(ThreadState& state) {
  if (tick_handler == nullptr || abandoned) return;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTickSignal;
  event.sigev_value.sival_ptr = __builtin_thread_pointer();
  event._sigev_un._tid = ::gettid();
  state.has_timer = system_call(SYS_timer_create, kThreadUserClock, &event, &state.timer) == 0;
  if (!state.has_timer) {
    send_message(wire::kGaveUpMessage, wire::Obstacle::kNoTimer);
    return;
  }
  state.times = read_thread_times();
  const timespec period = {static_cast<time_t>(tick_period_ns / kSecondNs),
                           static_cast<long>(tick_period_ns % kSecondNs)};
  const itimerspec schedule = {period, period};
  system_call(SYS_timer_settime, state.timer, 0, &schedule, 0);
}

void stop_ticks(ThreadState& state) {
  if (std::exchange(state.has_timer, false) && !abandoned)
    system_call(SYS_timer_delete, state.timer);
}

void abandon_ticks() {
  if (tick_handler == nullptr || abandoned) return;
  if (Thread* thread = current_thread()) stop_ticks(state_of(*thread));
  abandoned = true;
  send_message(wire::kGaveUpMessage, wire::Obstacle::kSandbox);
}

bool ticks_abandoned() {
  return abandoned;
}

}  // namespace memprof::agent::sampling
