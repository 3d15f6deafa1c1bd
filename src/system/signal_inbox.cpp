#include "system/signal_inbox.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"
#include "binary/mapped_file.h"

namespace memprof::system {
namespace {

// SIGBUS cannot be blocked, because mapped files rely on its handler. One that a process has sent
// is left here, and a SIGCHLD wakes the inbox's reader.
constexpr pid_t kNoSender = -1;
std::atomic<pid_t> bus_signal_sender = kNoSender;

void on_sent_bus_signal(pid_t sender) {
  bus_signal_sender = sender;
  ::kill(::getpid(), SIGCHLD);
}

/// A failed write's SIGPIPE or SIGXFSZ names the writer as its sender.
bool is_own_doing(const Signal& signal) {
  if (signal.ssi_code > 0) return signal.ssi_signo == SIGCHLD || signal.ssi_signo == SIGXCPU;
  return static_cast<pid_t>(signal.ssi_pid) == ::getpid();
}

}  // namespace

SignalInbox::SignalInbox() {
  sigset_t signals;
  sigfillset(&signals);
  fd_ = Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_file("open", "a descriptor for signals");
  sigdelset(&signals, SIGBUS);
  ::pthread_sigmask(SIG_BLOCK, &signals, &inherited_mask_);
  // An ignored SIGCHLD would discard the program's exit status.
  const struct sigaction by_default = {};
  ::sigaction(SIGCHLD, &by_default, &inherited_child_action_);
  inherited_bus_action_ = binary::divert_sent_bus_signals(on_sent_bus_signal);
}

SignalInbox::~SignalInbox() {
  binary::divert_sent_bus_signals(nullptr);
  while (take()) {
  }
  ::sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

std::optional<Signal> SignalInbox::take() const {
  Signal signal = {};
  while (::read(fd_.get(), &signal, sizeof signal) == sizeof signal) {
    if (!is_own_doing(signal)) return signal;
  }
  const pid_t sender = bus_signal_sender.exchange(kNoSender);
  if (sender == kNoSender) return std::nullopt;
  return Signal{.ssi_signo = SIGBUS, .ssi_code = SI_USER, .ssi_pid = static_cast<uint32_t>(sender)};
}

bool SignalInbox::stop_requested() const {
  while (const auto signal = take()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    if (ends_by_default(number)) return true;
    if (suspends_by_default(number) && ::raise(number) == 0) let_signal_act(number);
  }
  return false;
}

void SignalInbox::restore() const {
  ::sigaction(SIGBUS, &inherited_bus_action_, nullptr);
  ::sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

bool suspends_by_default(int number) {
  return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

bool ends_by_default(int number) {
  return !suspends_by_default(number) && number != SIGCONT && number != SIGCHLD &&
         number != SIGURG && number != SIGWINCH;
}

void let_signal_act(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  ::pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

}  // namespace memprof::system
