#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace memprof::system {

/// The program cannot be started.
class StartError : public Error {
 public:
  StartError(const std::string& message, int exit_status) : Error(message), status(exit_status) {}

  int status;  ///< The shell's: 127 if it was not found, or else 126.
};

/// The file that a shell would run for `name`. Throws StartError.
std::string find_executable(const std::string& name);

/// While this lives, the signals that would end the recorder arrive at a descriptor instead.
class SignalInbox {
 public:
  SignalInbox();
  SignalInbox(const SignalInbox&) = delete;
  SignalInbox& operator=(const SignalInbox&) = delete;
  ~SignalInbox();

  struct Interrupt {
    int number = 0;
    bool from_terminal = false;  ///< Then the program has it too.
  };

  int fd() const { return fd_.get(); }
  std::optional<Interrupt> take();
  /// Puts back what the recorder inherited, so that the program inherits it in turn.
  void restore() const;

 private:
  sigset_t inherited_mask_ = {};
  struct sigaction inherited_child_action_ = {};
  Fd fd_;
};

/// The profiled program, held before its exec until events have been opened on it.
class Program {
 public:
  Program(const std::string& executable, const std::vector<std::string>& command,
          const std::vector<std::string>& environment, const SignalInbox& signals);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  /// A program that was never released does not start. One that was runs on.
  ~Program();

  pid_t pid() const { return pid_; }

  /// Returns once the exec has succeeded. Throws StartError.
  void release();
  /// Whether it has ended. It stays in /proc until `reap`.
  bool ended() const;
  /// Its exit status, or 128 + signal.
  int reap();

 private:
  std::string name_;
  pid_t pid_ = -1;
  Fd channel_;  ///< Carries the release one way, and a failed exec's errno the other.
};

}  // namespace memprof::system
