#include "binary/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "base/file.h"

namespace memprof::binary {
namespace {

/// A mapping as the signal handler sees it. The slot is free while `end` is 0.
struct GuardedRange {
  std::atomic<uintptr_t> start;
  std::atomic<uintptr_t> end;
};

// Half of the kernel's default limit on the mappings of a process.
std::array<GuardedRange, 32768> guarded_ranges;
std::mutex guard_mutex;
struct sigaction earlier_bus_action;
std::atomic<void (*)(pid_t)> on_sent_signal;
uintptr_t page_bytes = 0;

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  if (const auto on_sent = on_sent_signal.load(); on_sent != nullptr && info->si_code <= 0) {
    on_sent(info->si_pid);
    return;
  }
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  for (const GuardedRange& range : guarded_ranges) {
    const uintptr_t end = range.end;
    if (info->si_code <= 0 || address >= end || address < range.start) continue;
    const uintptr_t page = address & ~(page_bytes - 1);
    if (::mmap(reinterpret_cast<void*>(page), end - page, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED) {
      return;
    }
  }
  ::sigaction(signal, &earlier_bus_action, nullptr);
  ::raise(signal);
}

void install_bus_handler() {
  page_bytes = ::sysconf(_SC_PAGESIZE);
  struct sigaction action = {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  ::sigaction(SIGBUS, &action, &earlier_bus_action);
}

}  // namespace

std::unique_ptr<MappedFile> MappedFile::map(int fd) {
  const std::scoped_lock lock(guard_mutex);
  if (page_bytes == 0) install_bus_handler();
  size_t slot = 0;
  while (slot < guarded_ranges.size() && guarded_ranges[slot].end != 0) ++slot;
  if (slot == guarded_ranges.size()) return nullptr;

  // Writable, because libelf updates a section's header in place when it inflates the section.
  const size_t size = file_size(fd);
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
  if (start == MAP_FAILED) return nullptr;
  guarded_ranges[slot].start = reinterpret_cast<uintptr_t>(start);
  guarded_ranges[slot].end = reinterpret_cast<uintptr_t>(start) + size;
  return std::unique_ptr<MappedFile>(new MappedFile({static_cast<char*>(start), size}, slot));
}

struct sigaction divert_sent_bus_signals(void (*on_sent)(pid_t)) {
  const std::scoped_lock lock(guard_mutex);
  if (page_bytes == 0) install_bus_handler();
  on_sent_signal = on_sent;
  return earlier_bus_action;
}

MappedFile::~MappedFile() {
  guarded_ranges[slot_].end = 0;
  ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace memprof::binary
