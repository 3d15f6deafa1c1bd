#include "terminal/worker.h"

#include <sys/eventfd.h>

#include <thread>
#include <utility>

namespace memprof::terminal {

Worker::Worker() : shared_(std::make_shared<Shared>()) {
  shared_->ready = Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  std::thread([shared = shared_] { work(*shared); }).detach();
}

Worker::~Worker() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->is_closed = true;
  shared_->wakeup.notify_one();
}

void Worker::ask(Job job) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->next = std::move(job);
  is_busy_ = shared_->next != nullptr;
  ++shared_->asked;
  shared_->answer.reset();
  shared_->wakeup.notify_one();
}

std::optional<Answer> Worker::take() {
  const std::scoped_lock lock(shared_->mutex);
  eventfd_t ignored = 0;
  ::eventfd_read(fd(), &ignored);
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  is_busy_ = is_busy_ && !shared_->answer;
  return std::exchange(shared_->answer, std::nullopt);
}

void Worker::work(Shared& shared) {
  std::unique_lock lock(shared.mutex);
  while (true) {
    shared.wakeup.wait(lock, [&] { return shared.next || shared.is_closed; });
    if (shared.is_closed) return;
    const Job job = std::exchange(shared.next, nullptr);
    const uint64_t asked = shared.asked;
    lock.unlock();
    std::optional<Answer> answer;
    std::exception_ptr failure;
    try {
      answer = job();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (shared.asked != asked) continue;
    shared.answer = std::move(answer);
    shared.failure = failure;
    ::eventfd_write(shared.ready.get(), 1);
  }
}

}  // namespace memprof::terminal
