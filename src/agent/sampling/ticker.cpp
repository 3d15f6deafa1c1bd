#include "agent/sampling/ticker.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <utility>

#include "agent/sampling/system.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

constexpr int kTickSignal = 32;
/// The kernel's encoding of "the calling thread's user time", which has no name in POSIX.
constexpr clockid_t kThreadUserClock = -8 | 4 | 1;

constinit TickHandler tick_handler = nullptr;
constinit uint64_t tick_period_ns = 0;
constinit std::atomic<bool> abandoned = false;
/// What would have happened to the signal without the agent.
constinit SignalAction displaced;

uint64_t user_time_ns() {
  timespec now = {};
  system_call(SYS_clock_gettime, kThreadUserClock, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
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
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &displaced) {
    return pass_on(info, context);
  }
  Thread* thread = current_thread();
  if (thread == nullptr || abandoned) return;
  ThreadState& state = state_of(*thread);
  if (!is_active()) return stop_ticks(state);

  const int program_errno = errno;
  const uint64_t now_ns = user_time_ns();
  const uint64_t user_ns = now_ns - std::exchange(state.user_ns, now_ns);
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
  if (current.handler == on_tick_signal) return;
  displaced = current;
  const SignalAction action = action_for(on_tick_signal);
  exchange_action(kTickSignal, &action);
}

void start_ticks(ThreadState& state) {
  if (tick_handler == nullptr || abandoned) return;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTickSignal;
  event.sigev_value.sival_ptr = &displaced;
  event._sigev_un._tid = ::gettid();
  state.has_timer = system_call(SYS_timer_create, kThreadUserClock, &event, &state.timer) == 0;
  if (!state.has_timer) {
    send_message(wire::kGaveUpMessage, wire::Obstacle::kNoTimer);
    return;
  }
  state.user_ns = user_time_ns();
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
