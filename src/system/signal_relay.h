#pragma once

// Whoever started `memprof record -- app` takes memprof for the program, and signals it as such.
// The program shares memprof's process group, so each signal needs one of two treatments:
//
//   sent to the group, as by a terminal    the program has it already; memprof does nothing
//   sent to memprof alone                  memprof sends it on, with its value if it has one
//
// When a signal such as Ctrl-Z's suspends the program, memprof suspends itself too, since a shell
// waits for that. The relay has a thread of its own, so signals never wait for the recorder's work.

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "base/file.h"
#include "system/signal_inbox.h"
#include "system/signal_witness.h"

namespace memprof::system {

class SignalRelay {
 public:
  /// Is the only reader of `inbox` until the program has ended, and then writes to the eventfd
  /// `ended_fd`. The program must not be reaped before `finish`.
  SignalRelay(const SignalInbox& inbox, pid_t program, int ended_fd);
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  /// Waits for the program to end. Returns whether a terminal's Ctrl-C came while it ran.
  bool finish();

 private:
  struct Witnessed {
    Signal signal;
    uint64_t time_ns = 0;
  };

  void run();
  void relay_pending();
  void gather(std::vector<Signal>& pending);
  bool was_witnessed(const Signal& signal) const;
  void pass_on(const Signal& signal, bool to_group);
  void follow_suspension();

  const SignalInbox& inbox_;
  pid_t program_;
  int ended_fd_;
  SignalWitness witness_;
  std::vector<Witnessed> witnessed_;  ///< Those that memprof has not had yet.
  int suspending_signal_ = 0;
  uint64_t suspension_due_ns_ = 0;
  bool saw_ctrl_c_ = false;
  std::atomic<bool> abandoned_ = false;
  std::thread thread_;
};

/// Whether a child has the state WEXITED or WSTOPPED. It can still be waited for.
bool child_is(pid_t pid, int state);

/// Whether the signal is a terminal's Ctrl-C.
bool is_ctrl_c(const Signal& signal);

}  // namespace memprof::system
