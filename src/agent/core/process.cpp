#include "agent/core/process.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/core/environment.h"
#include "agent/core/next.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"
#include "agent/unwind/last_frames.h"

namespace memprof::agent {
namespace {

constinit std::atomic<Mode> mode_before_attaching = Mode::kUnsettled;
constinit bool is_constructed = false;

/// Maps the recorder's memory. It needs no descriptor and no path, so neither the program's limits
/// nor its view of the file system matter.
bool attach(const char* link) {
  char* rest = nullptr;
  const int id = static_cast<int>(std::strtol(link, &rest, 10));
  if (*rest != ':') return false;
  const uint64_t cookie = std::strtoull(rest + 1, nullptr, 10);
  shmid_ds status = {};
  if (::shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz < sizeof(wire::Header)) return false;
  void* memory = ::shmat(id, nullptr, 0);
  if (memory == MAP_FAILED) return false;

  auto* header = static_cast<wire::Header*>(memory);
  const wire::Settings found = header->settings;
  if (found.magic != wire::kMagic || found.cookie != cookie || header->finished.load() != 0 ||
      found.chunk_count > wire::kMaxChunks ||
      wire::Layout::bytes(found.chunk_count) > status.shm_segsz) {
    ::shmdt(memory);
    return false;
  }
  ::madvise(memory, status.shm_segsz, MADV_DONTDUMP);
  process.settings = found;
  process.shared = {header, found.chunk_count};
  return true;
}

bool find_pid() {
  struct stat status = {};
  if (::stat("/proc/self/ns/pid", &status) == 0) {
    process.in_other_namespace = status.st_ino != process.settings.pid_namespace;
  } else if (process.own_pid != 0 && ::getppid() == 0) {
    process.in_other_namespace = true;  // A forked child whose parent is out of its sight.
  }
  process.own_pid = ::getpid();
  process.pid = process.own_pid;
  process.image = process.shared.header->sequence.fetch_add(1) + 1;
  uint32_t tid = 0;
  return !process.in_other_namespace || translate_ids(process.pid, tid);
}

Mode enter_active_mode() {
  const Mode active = process.settings.heap ? Mode::kTracking : Mode::kSampling;
  process.mode->store(active);
  return active;
}

void before_fork() {
  if (mode() == Mode::kOff) return;
  Thread* thread = thread_if_met();
  if (thread == nullptr) return;
  thread->fork_ns = monotonic_ns();
  thread->fork_token = process.shared.header->sequence.fetch_add(1) + 1;
  report(*thread, wire::Event::kForking, {thread->fork_token});
}

void after_fork_in_parent() {
  if (Thread* thread = current_thread()) thread->fork_token = 0;
}

Mode follow_fork() {
  const uint32_t parent_pid = process.pid;
  disregard_earlier_origins();  // Those under this pid were another process's.
  process.is_forked = true;
  Thread* thread = thread_if_met();
  if (process.shared.header->finished.load() != 0 || !find_pid()) return Mode::kOff;
  if (thread == nullptr) {
    // Without a word of the parent, its blocks are unknown here.
    const Mode active = enter_active_mode();
    meet_thread();
    return active;
  }
  const uint32_t parent_tid = thread->tid;
  const uint64_t token = thread->fork_token;
  thread->tid = process.pid;
  thread->fork_token = 0;
  thread->heap = {};
  thread->messages = {};
  const Mode active = enter_active_mode();
  report(*thread, wire::Event::kForked, {token});
  report_thread_pointer(*thread);
  sampling::on_fork_child(*thread, parent_pid, parent_tid,
                          token != 0 ? thread->fork_ns : monotonic_ns());
  return active;
}

Mode start() {
  const char* link = adopt_environment();
  if (link == nullptr || is_sanitized() || !attach(link) || !find_pid()) return Mode::kOff;
  const size_t page_bytes = ::getpagesize();
  void* page = map_private(page_bytes);
  if (page == nullptr || ::madvise(page, page_bytes, MADV_WIPEONFORK) != 0 || !prepare_threads()) {
    return Mode::kOff;
  }
  ::pthread_atfork(before_fork, after_fork_in_parent, [] { mode(); });
  disregard_earlier_origins();
  process.mode = static_cast<std::atomic<Mode>*>(page);
  const Mode active = enter_active_mode();
  Thread first;
  first.tid = find_tid();
  report(first, wire::Event::kStart, {});
  first.heap.close();
  sampling::on_process_start();
  meet_thread();
  return active;
}

[[gnu::constructor]] void start_at_the_latest() {
  is_constructed = true;
  mode();
}

}  // namespace

constinit Process process = {.mode = &mode_before_attaching};

Mode settle() {
  // The loader, and a sanitizer that it starts, can allocate before the C library is ready.
  // An allocator in the executable calls mmap with its locks held, and starting may need them.
  if (!is_constructed && process.own_pid == 0 && (environ == nullptr || next().program_has_malloc))
    return Mode::kOff;
  const KeepErrno keep;
  process.mode->store(Mode::kOff);
  next();
  return process.own_pid == 0 ? start() : follow_fork();
}

bool translate_ids(uint32_t& pid, uint32_t& tid) {
  // The recorder's /proc, if it is still mounted, answers in the recorder's terms.
  struct stat status = {};
  char link[64] = {};
  if (::stat("/proc", &status) != 0 || status.st_dev != process.settings.proc_device ||
      ::readlink("/proc/thread-self", link, sizeof(link) - 1) <= 0) {
    return false;
  }
  char* rest = nullptr;
  pid = static_cast<uint32_t>(std::strtoul(link, &rest, 10));
  tid = static_cast<uint32_t>(std::strtoul(rest + sizeof("/task/") - 1, nullptr, 10));
  return true;
}

uint32_t find_tid() {
  const KeepErrno keep;
  if (!process.in_other_namespace) return ::gettid();
  uint32_t pid = 0;
  uint32_t tid = 0;
  return translate_ids(pid, tid) ? tid : 0;
}

bool is_active() {
  return process.mode->load(std::memory_order_relaxed) > Mode::kOff &&
         process.shared.header->finished.load(std::memory_order_relaxed) == 0;
}

const wire::Settings& settings() {
  return process.settings;
}

uint32_t process_id() {
  return process.pid;
}

Thread* current_thread() {
  const bool is_forked = process.mode->load(std::memory_order_relaxed) == Mode::kUnsettled;
  return process.mode == &mode_before_attaching || is_forked ? nullptr : thread_if_met();
}

// These go straight to the kernel: an allocator or a sanitizer may have its own mmap.

void* map_private(size_t bytes) {
  const KeepErrno keep;
  const long address = ::syscall(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address == -1 ? nullptr : reinterpret_cast<void*>(address);
}

void unmap_private(void* memory, size_t bytes) {
  const KeepErrno keep;
  ::syscall(SYS_munmap, memory, bytes);
}

}  // namespace memprof::agent
