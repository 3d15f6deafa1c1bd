#pragma once

// Every system call that the agent makes for itself goes through one gate, which closes for good
// before the process installs a seccomp filter. From then on they fail without reaching the kernel.
// The calls are raw, so no wrapper of the program's sees them, errno stays as it is, and none is a
// point where a thread can be cancelled.

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>

#include "arch/host.h"

namespace memprof::agent {

/// Counts the threads that are inside some stretch of code, so that another can shut them out.
class Gate {
 public:
  class Pass {
   public:
    explicit Pass(Gate& gate) : gate_(gate) {
      ++gate.inside_;
      is_valid_ = !gate.is_closed();
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --gate_.inside_; }
    explicit operator bool() const { return is_valid_; }

   private:
    Gate& gate_;
    bool is_valid_;
  };

  bool is_closed() const { return closures_ != 0; }
  /// Returns when those inside have left. One of them may be the very code that a signal handler
  /// interrupted to get here, so it gives up after a second or so.
  void close();
  void reopen() { --closures_; }
  /// In the child of a fork, which has the count but not the threads.
  void forget_other_threads() { inside_ = 0; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> closures_ = 0;
};

inline constinit Gate kernel_gate;

/// Returns the result or -errno.
template <class... Arguments>
long system_call(long number, Arguments... arguments) {
  const Gate::Pass pass(kernel_gate);
  return pass ? arch::raw_system_call(number, arguments...) : -EPERM;
}

inline void Gate::close() {
  const bool may_sleep = !kernel_gate.is_closed();
  ++closures_;
  const timespec pause = {0, 50'000};
  for (int turn = 0; turn < 10'000 && inside_ > 0; ++turn) {
    if (may_sleep) arch::raw_system_call(SYS_nanosleep, &pause);
  }
}

/// Lets the thread that the caller waits for go on. It sleeps after a few microseconds, since a
/// yield would not let one of lower priority run. `attempt` counts from 0.
inline void back_off(unsigned attempt) {
  constexpr unsigned kYields = 32;
  const timespec pause = {0, 20'000};
  attempt < kYields ? system_call(SYS_sched_yield) : system_call(SYS_nanosleep, &pause);
}

/// Whether the word at an address can be read. The kernel copies the signal set in before it
/// refuses the meaningless operation (sys_rt_sigprocmask in kernel/signal.c).
inline bool is_readable(uint64_t address) {
  return address != 0 && system_call(SYS_rt_sigprocmask, -1, address, nullptr, 8) == -EINVAL;
}

}  // namespace memprof::agent
