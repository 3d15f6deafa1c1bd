#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace memprof::perf {

/// The one seam through which perf events are reached, so that tests can stand a fake behind it.
/// Calls that fail return minus the errno value.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// What stands for /sys and /proc/sys.
  virtual std::string sysfs_root() const = 0;
  virtual std::string sysctl_root() const = 0;

  virtual int open(perf_event_attr& attr, pid_t pid, int cpu, int group_fd) = 0;
  virtual void close(int fd) = 0;
  /// Maps the control page and the data pages, writable.
  virtual int map(int fd, size_t bytes, void*& address) = 0;
  /// Maps the AUX ring at the place that the control page states, writable.
  virtual int map_aux(int fd, size_t offset, size_t bytes, void*& address) = 0;
  virtual void unmap(void* address, size_t bytes) = 0;
  virtual int ioctl(int fd, unsigned long request, unsigned long argument) = 0;
  virtual ssize_t read(int fd, std::span<uint64_t> values) = 0;
  /// The counter with which SPE stamps its samples.
  virtual uint64_t counter_ticks() = 0;
};

/// The running kernel.
Kernel& real_kernel();

/// An open event, or why it could not be opened.
class EventFd {
 public:
  EventFd(Kernel& kernel, perf_event_attr attr, pid_t pid, int cpu, int group_fd = -1)
      : kernel_(&kernel), fd_(kernel.open(attr, pid, cpu, group_fd)) {}
  EventFd(EventFd&& other) noexcept : kernel_(other.kernel_), fd_(std::exchange(other.fd_, -1)) {}
  ~EventFd() {
    if (fd_ >= 0) kernel_->close(fd_);
  }

  int get() const { return fd_; }
  /// The errno value, or 0 if it is open.
  int error() const { return fd_ < 0 ? -fd_ : 0; }

 private:
  Kernel* kernel_;
  int fd_;
};

size_t page_bytes();

}  // namespace memprof::perf
