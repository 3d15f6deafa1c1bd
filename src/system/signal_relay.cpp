#include "system/signal_relay.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <system_error>

#include "base/clock.h"
#include "base/error.h"

namespace memprof::system {
namespace {

/// Service managers end a job by signalling its processes one by one. They get this long to reach
/// the witness, before their signal counts as one to memprof alone.
constexpr std::chrono::milliseconds kSweepTime(20);
/// After this long, a signal that only the witness got is taken to have been meant for it.
constexpr uint64_t kWitnessMemoryNs = 250 * kMillisecondNs;
/// A program may tidy up before it suspends itself. A later stop, such as a debugger's, is not
/// followed: nobody would resume memprof.
constexpr uint64_t kSuspensionPatienceNs = 5 * kSecondNs;
/// A thread that was started before the inbox blocked signals may take the program's SIGCHLD.
constexpr int kRecheckMs = 200;

bool is_same_signal(const Signal& one, const Signal& other) {
  return one.ssi_signo == other.ssi_signo && one.ssi_code == other.ssi_code &&
         one.ssi_pid == other.ssi_pid;
}

bool asks_to_end(const Signal& signal) {
  const uint32_t number = signal.ssi_signo;
  return signal.ssi_code == SI_USER &&
         (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT);
}

}  // namespace

SignalRelay::SignalRelay(const SignalInbox& inbox, pid_t program, int ended_fd)
    : inbox_(inbox), program_(program), ended_fd_(ended_fd), witness_(inbox) {
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    fail("cannot start a thread: {}; check the limits on processes and memory (ulimit -u, -v)",
         error.code().message());
  }
}

SignalRelay::~SignalRelay() {
  if (!thread_.joinable()) return;
  abandoned_ = true;
  ::pthread_kill(thread_.native_handle(), SIGCHLD);
  thread_.join();
}

bool SignalRelay::finish() {
  thread_.join();
  return saw_ctrl_c_;
}

void SignalRelay::run() {
  while (!abandoned_ && !child_is(program_, WEXITED)) {
    follow_suspension();
    std::array<pollfd, 2> waits = {{{inbox_.fd(), POLLIN, 0}, {witness_.fd(), POLLIN, 0}}};
    ::poll(waits.data(), waits.size(), kRecheckMs);
    relay_pending();
  }
  ::eventfd_write(ended_fd_, 1);
  // The signal that ended the program may still be on its way to memprof.
  relay_pending();
  if (witnessed_.empty()) return;
  std::this_thread::sleep_for(kSweepTime);
  relay_pending();
}

void SignalRelay::relay_pending() {
  std::erase_if(witnessed_, [now_ns = monotonic_ns()](const Witnessed& one) {
    return now_ns - one.time_ns > kWitnessMemoryNs;
  });
  std::vector<Signal> pending;
  gather(pending);
  const auto may_be_a_sweep = [&](const Signal& one) {
    return asks_to_end(one) && !was_witnessed(one);
  };
  if (std::ranges::any_of(pending, may_be_a_sweep)) {
    std::this_thread::sleep_for(kSweepTime);
    gather(pending);
  }
  // Real-time signals queue, so they pair off one to one. Repeats of another signal merge while it
  // is pending, so memprof and the witness may count them differently.
  const auto queues = [](const Signal& one) { return static_cast<int>(one.ssi_signo) >= SIGRTMIN; };
  for (const Signal& signal : pending) {
    const auto twin = std::ranges::find_if(
        witnessed_, [&](const Witnessed& one) { return is_same_signal(one.signal, signal); });
    // Without a witness, only a terminal's signals are known to be for the group.
    pass_on(signal,
            twin != witnessed_.end() || (witness_.fd() < 0 && signal.ssi_code == SI_KERNEL));
    if (twin != witnessed_.end() && queues(signal)) witnessed_.erase(twin);
  }
  for (const Signal& signal : pending) {
    if (queues(signal)) continue;
    std::erase_if(witnessed_,
                  [&](const Witnessed& one) { return one.signal.ssi_signo == signal.ssi_signo; });
  }
}

/// Reads memprof's signals and the witness's in turn, until both have been read up to one moment.
/// The kernel signals a group's newest member first (attach_pid in kernel/pid.c adds at the head
/// of the list), so the witness has a group's signal by the time that memprof does.
void SignalRelay::gather(std::vector<Signal>& pending) {
  constexpr size_t kMostAtOnce = 256;
  const size_t most = pending.size() + kMostAtOnce;
  for (bool first = true;; first = false) {
    const size_t before = pending.size();
    while (pending.size() < most) {
      const auto signal = inbox_.take();
      if (!signal) break;
      pending.push_back(*signal);
    }
    if (!first && pending.size() == before) return;
    for (const Signal& signal : witness_.report()) witnessed_.push_back({signal, monotonic_ns()});
  }
}

bool SignalRelay::was_witnessed(const Signal& signal) const {
  return std::ranges::any_of(
      witnessed_, [&](const Witnessed& one) { return is_same_signal(one.signal, signal); });
}

void SignalRelay::pass_on(const Signal& signal, bool to_group) {
  const auto number = static_cast<int>(signal.ssi_signo);
  saw_ctrl_c_ = saw_ctrl_c_ || is_ctrl_c(signal);
  if (number == SIGCONT) suspension_due_ns_ = 0;
  if (suspends_by_default(number)) {
    suspending_signal_ = number;
    suspension_due_ns_ = monotonic_ns() + kSuspensionPatienceNs;
  }
  if (to_group) {
    // A program such as timeout(1) makes a group of its own, which without memprof would be the
    // job's.
    const pid_t group = ::getpgid(program_);
    if (group != ::getpgrp()) ::kill(group == program_ ? -group : program_, number);
  } else if (signal.ssi_code == SI_QUEUE) {
    // Unlike sigqueue, this keeps the name of the sender.
    siginfo_t info = {};
    info.si_code = SI_QUEUE;
    info.si_pid = static_cast<pid_t>(signal.ssi_pid);
    info.si_uid = signal.ssi_uid;
    info.si_value.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr);
    ::syscall(SYS_rt_sigqueueinfo, program_, number, &info);
  } else {
    ::kill(program_, number);
  }
}

void SignalRelay::follow_suspension() {
  if (monotonic_ns() >= suspension_due_ns_ || !child_is(program_, WSTOPPED)) return;
  // A SIGCONT discards a pending stop signal (POSIX, Signal Concepts). So with the signal pending
  // first and the program checked again, memprof cannot stop after the job has been resumed.
  if (::raise(suspending_signal_) != 0 || !child_is(program_, WSTOPPED)) return;
  suspension_due_ns_ = 0;
  let_signal_act(suspending_signal_);
}

bool child_is(pid_t pid, int state) {
  siginfo_t info = {};
  if (::waitid(P_PID, pid, &info, state | WNOHANG | WNOWAIT) != 0) return state == WEXITED;
  return info.si_pid != 0;
}

bool is_ctrl_c(const Signal& signal) {
  return signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL;
}

}  // namespace memprof::system
