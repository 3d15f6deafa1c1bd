#include "record/stream/stream_thread.h"

#include <system_error>
#include <utility>

#include "base/clock.h"

namespace memprof::record {

bool StreamThread::offer(Delivery& delivery) {
  // Not before it is needed: a very short program ends first.
  if (!thread_.joinable()) {
    try {
      thread_ = std::thread(&StreamThread::work, this);
    } catch (const std::system_error&) {
      stream_.take(delivery, monotonic_ns());
      return true;
    }
  }
  {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (is_busy_) return false;
    std::swap(delivery, delivery_);
    is_busy_ = true;
  }
  wakeup_.notify_one();
  return true;
}

void StreamThread::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wakeup_.wait(lock, [this] { return is_busy_ || is_closed_; });
    if (!is_busy_) return;
    lock.unlock();
    std::exception_ptr failure;
    try {
      stream_.take(delivery_, monotonic_ns());
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    is_busy_ = false;
  }
}

void StreamThread::join() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  wakeup_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void StreamThread::close() {
  join();
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace memprof::record
