#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/file.h"
#include "terminal/answers.h"

namespace memprof::terminal {

/// Works out one answer at a time on a thread of its own, so that keys never wait for one.
class Worker {
 public:
  using Job = std::function<Answer()>;

  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// A job that is under way is left to end with the process, so it must own all that it uses.
  ~Worker();

  /// The answers to earlier jobs are no longer wanted. With a null job, none is.
  void ask(Job job);
  /// Throws what the job threw.
  std::optional<Answer> take();
  /// Whether an answer is still to be taken.
  bool is_busy() const { return is_busy_; }
  /// Readable while it is ready.
  int fd() const { return shared_->ready.get(); }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable wakeup;
    Job next;
    uint64_t asked = 0;  ///< Rises whenever the answer that is under way ceases to be wanted.
    bool is_closed = false;
    std::optional<Answer> answer;
    std::exception_ptr failure;
    Fd ready;
  };

  static void work(Shared& shared);

  std::shared_ptr<Shared> shared_;
  bool is_busy_ = false;
};

}  // namespace memprof::terminal
