#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

#include "base/file.h"

namespace memprof::system {

using Signal = signalfd_siginfo;

/// While this lives, no catchable signal acts on memprof: each waits at a descriptor instead. Make
/// it before any thread, since a thread inherits the blocked signals of the one that starts it.
class SignalInbox {
 public:
  SignalInbox();
  SignalInbox(const SignalInbox&) = delete;
  SignalInbox& operator=(const SignalInbox&) = delete;
  ~SignalInbox();

  /// Readable when a signal waits.
  int fd() const { return fd_.get(); }
  /// The next signal from outside. Those that memprof brought on itself are passed over.
  std::optional<Signal> take() const;
  /// For a recording without a program: whether a signal has come that would have ended memprof.
  /// One that would have suspended it does so here.
  bool stop_requested() const;
  /// Puts back what memprof inherited, so that the program inherits it in turn.
  void restore() const;

 private:
  sigset_t inherited_mask_ = {};
  struct sigaction inherited_child_action_ = {};
  struct sigaction inherited_bus_action_ = {};
  Fd fd_;
};

// What a signal does to a process that has no handler for it.
bool suspends_by_default(int number);
bool ends_by_default(int number);

/// Lets a blocked signal that is pending for this thread act, as if it had not been blocked.
void let_signal_act(int number);

}  // namespace memprof::system
