#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "system/signal_inbox.h"

namespace memprof::system {

/// The program cannot be started.
class StartError : public Error {
 public:
  StartError(const std::string& message, int exit_status) : Error(message), status(exit_status) {}

  int status;  ///< The shell's: 127 if it was not found, or else 126.
};

/// The file that a shell would run for `name`. Throws StartError.
std::string find_executable(const std::string& name);

/// memprof's own, as NAME=VALUE.
std::vector<std::string> own_environment();

/// The descriptors that become a program's standard input, output and error.
using Streams = std::array<int, 3>;
inline constexpr Streams kOwnStreams = {0, 1, 2};

class SignalRelay;

/// The profiled program, held before its exec until events have been opened on it. From then
/// on it gets the signals that are sent to memprof (see signal_relay.h).
class Program {
 public:
  Program(const std::string& executable, const std::vector<std::string>& command,
          const std::vector<std::string>& environment, const SignalInbox& signals,
          const Streams& streams = kOwnStreams);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  /// A program that was never released does not start. One that was runs on.
  ~Program();

  pid_t pid() const { return pid_; }
  /// Becomes readable when it has ended.
  int fd() const { return ended_.get(); }

  /// Returns once the exec has succeeded. Throws StartError.
  void release();
  /// Whether it has ended. It stays in /proc until `reap`.
  bool ended() const;
  /// Waits for it to end. Returns its exit status, or 128 + signal.
  int reap();
  /// After `reap`: what it used, with the children that it waited for.
  const rusage& usage() const { return usage_; }

 private:
  const SignalInbox& signals_;
  std::string name_;
  pid_t pid_ = -1;
  Fd channel_;  ///< Carries the release one way, and a failed exec's errno the other.
  Fd ended_;
  std::unique_ptr<SignalRelay> relay_;
  rusage usage_ = {};
};

/// A signal that would have ended memprof, and that came when the last program had ended and could
/// not take it; 0 if there was none.
int late_signal();

/// If a terminal's Ctrl-C has killed a program or come too late for it, ends memprof by SIGINT. A
/// shell goes on with its loop or script unless its child ends that way (bash(1), "Signals").
void end_if_interrupted();

}  // namespace memprof::system
