#include "perf/plan/kernel.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "arch/host.h"

namespace memprof::perf {
namespace {

int result_or_errno(long result) {
  return result < 0 ? -errno : static_cast<int>(result);
}

/// Events x CPUs x threads soon passes the usual soft limit of 1024.
bool raise_descriptor_limit() {
  rlimit limit = {};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return false;
  limit.rlim_cur = limit.rlim_max;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

class RealKernel final : public Kernel {
 public:
  std::string sysfs_root() const override { return "/sys"; }
  std::string sysctl_root() const override { return "/proc/sys"; }

  int open(perf_event_attr& attr, pid_t pid, int cpu, int group_fd) override {
    // The recorder needs descriptors of its own after the events have taken theirs.
    constexpr int kSpareDescriptors = 64;
    const int fd = result_or_errno(
        ::syscall(SYS_perf_event_open, &attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
    if (fd >= 0 && fd + kSpareDescriptors > ::getdtablesize()) raise_descriptor_limit();
    return fd == -EMFILE && raise_descriptor_limit() ? open(attr, pid, cpu, group_fd) : fd;
  }

  void close(int fd) override { ::close(fd); }

  int map(int fd, size_t bytes, void*& address) override { return map_aux(fd, 0, bytes, address); }

  int map_aux(int fd, size_t offset, size_t bytes, void*& address) override {
    address =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
    return address == MAP_FAILED ? -errno : 0;
  }

  void unmap(void* address, size_t bytes) override { ::munmap(address, bytes); }

  int ioctl(int fd, unsigned long request, unsigned long argument) override {
    return result_or_errno(::ioctl(fd, request, argument));
  }

  ssize_t read(int fd, std::span<uint64_t> values) override {
    return result_or_errno(::read(fd, values.data(), values.size_bytes()));
  }

  uint64_t counter_ticks() override {
    arch::wait_for_loads();  // Or else the CPU may read it early.
    return arch::read_cycles();
  }
};

}  // namespace

size_t page_bytes() {
  return ::getpagesize();
}

Kernel& real_kernel() {
  static RealKernel kernel;
  return kernel;
}

}  // namespace memprof::perf
