#pragma once

// Linux does not tell the receiver of a signal whether it was sent to one process or to its whole
// group. So memprof keeps an idle child in its group, which reports every signal that it gets. A
// signal that this witness got as well was sent to the group.

#include <sys/types.h>

#include <vector>

#include "base/file.h"
#include "system/signal_inbox.h"

namespace memprof::system {

class SignalWitness {
 public:
  /// If the process cannot be started, the witness is absent.
  explicit SignalWitness(const SignalInbox& inbox);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Readable when it has something to report; -1 if it is absent or has been killed.
  int fd() const { return channel_.get(); }
  /// The signals that it has got, from the last call up to this moment.
  std::vector<Signal> report();

 private:
  pid_t pid_ = -1;
  Fd channel_;
};

}  // namespace memprof::system
