#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "record/stream/stream.h"

namespace memprof::record {

/// Runs a stream on a thread of its own, so that the rings are drained while it reads a large
/// binary or waits for the disk. There are two deliveries: the stream works on one, while the
/// caller goes on filling the other. Where no thread can be started, the caller does the work.
class StreamThread {
 public:
  explicit StreamThread(Stream& stream) : stream_(stream) {}
  StreamThread(const StreamThread&) = delete;
  StreamThread& operator=(const StreamThread&) = delete;
  ~StreamThread() { join(); }

  /// Hands over the delivery and leaves it empty, or returns false if the stream is still busy.
  /// Throws what the stream has thrown.
  bool offer(Delivery& delivery);
  /// Waits for the stream, which is then the caller's again. Throws what the stream has thrown.
  void close();

 private:
  void work();
  void join();

  Stream& stream_;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  Delivery delivery_;  ///< The thread's while `is_busy_`.
  bool is_busy_ = false;
  bool is_closed_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace memprof::record
