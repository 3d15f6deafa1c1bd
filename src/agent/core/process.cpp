#include "agent/core/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "agent/core/environment.h"
#include "agent/core/marks.h"
#include "agent/core/next.h"
#include "agent/core/restrictions.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/allocator_extras.h"
#include "agent/heap/events.h"
#include "agent/remedies/remedies.h"
#include "agent/unwind/last_frames.h"
#include "agent/wire/admission.h"

namespace memprof::agent {
namespace {

constinit Uninherited before_attaching = {};
constinit bool is_constructed = false;

/// Maps the recorder's memory. It needs no descriptor and no path, so neither the program's limits
/// nor its view of the file system matter.
bool attach(const Link& link) {
  shmid_ds status = {};
  if (system_call(SYS_shmctl, link.segment, IPC_STAT, &status) != 0) return false;
  if (status.shm_segsz < sizeof(wire::Header)) return false;
  const long memory = system_call(SYS_shmat, link.segment);
  if (memory < 0) return false;

  auto* header = reinterpret_cast<wire::Header*>(memory);
  const wire::Settings found = header->settings;
  if (found.magic != wire::kMagic || found.cookie != link.cookie || header->finished.load() != 0 ||
      found.chunk_count > wire::kMaxChunks ||
      wire::SharedMemory::bytes(found.chunk_count) > status.shm_segsz) {
    system_call(SYS_shmdt, memory);
    return false;
  }
  system_call(SYS_madvise, memory, status.shm_segsz, MADV_DONTDUMP);
  process.settings = found;
  process.shared = {header, found.chunk_count};
  return true;
}

bool find_pid() {
  struct stat status = {};
  if (system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status) == 0) {
    process.in_other_namespace = status.st_ino != process.settings.pid_namespace;
  } else if (process.own_pid != 0 && system_call(SYS_getppid) == 0) {
    process.in_other_namespace = true;  // A forked child whose parent is out of its sight.
  }
  process.own_pid = static_cast<pid_t>(system_call(SYS_getpid));
  process.pid = process.own_pid;
  process.image = process.shared.header->sequence.fetch_add(1) + 1;
  uint32_t tid = 0;
  return !process.in_other_namespace || translate_ids(process.pid, tid);
}

Mode enter_active_mode() {
  const Mode listening = process.settings.heap ? Mode::kTracking : Mode::kSampling;
  const Mode active = process.settings.tries ? Mode::kTrying : listening;
  process.own->mode.store(active);
  return active;
}

void before_fork() {
  if (mode() == Mode::kOff) return;
  Thread* thread = thread_if_met();
  if (thread == nullptr) return;
  thread->fork_ns = monotonic_ns();
  thread->fork_token = process.shared.header->sequence.fetch_add(1) + 1;
  report(*thread, wire::HeapEvent::kForking, {thread->fork_token});
  if (const Hook hook; hook.thread() != nullptr) bequeath_nursery(*thread);
}

void after_fork_in_parent() {
  if (Thread* thread = current_thread()) thread->fork_token = 0;
}

/// For a process in which the agent has not begun.
Mode stay_out(std::optional<wire::Obstacle> obstacle) {
  if (obstacle) report_obstacle(*obstacle);
  process.has_stood_down = true;
  keep_chunks(0);
  return Mode::kOff;
}

Mode follow_fork() {
  kernel_gate.forget_other_threads();
  module_list_gate.forget_other_threads();
  sampling::forget_parent();
  const uint32_t parent_pid = process.pid;
  disregard_earlier_origins();  // Those under this pid were another process's.
  process.is_forked = true;
  Thread* thread = thread_if_met();
  if (thread != nullptr) thread->heap = thread->messages = {};
  if (thread != nullptr && thread->habits != nullptr) thread->habits->budget = {};
  if (process.has_stood_down || process.shared.header->finished.load() != 0) return stay_out({});
  if (!find_pid()) return stay_out(wire::Obstacle::kUnreachable);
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
  const Mode active = enter_active_mode();
  report(*thread, wire::HeapEvent::kForked, {token});
  report_thread_pointer(*thread);
  sampling::on_fork_child(*thread, parent_pid, parent_tid,
                          token != 0 ? thread->fork_ns : monotonic_ns());
  return active;
}

/// In a program that was started behind the agent's back, as by a system call in assembly.
std::optional<wire::Obstacle> own_obstacle() {
  if (next().glibc == nullptr) return wire::Obstacle::kOtherLibc;
  if (is_sanitized()) return wire::Obstacle::kSanitizer;
  if (!find_pid()) return wire::Obstacle::kUnreachable;
  return std::nullopt;
}

Mode start() {
  const std::optional<Link> link = adopt_environment();
  if (!link) return Mode::kOff;
  process.link = *link;
  if (!kernel_gate.is_closed() && wire::sandbox_depth() > link->sandbox_depth) kernel_gate.close();
  if (!attach(*link)) return Mode::kOff;
  if (const auto obstacle = own_obstacle()) return stay_out(obstacle);
  adapt_to_memory_limit();
  if (process.has_stood_down) return Mode::kOff;
  void* page = map_private(arch::page_bytes());
  if (page == nullptr || system_call(SYS_madvise, page, arch::page_bytes(), MADV_WIPEONFORK) != 0 ||
      !prepare_threads()) {
    return stay_out({});
  }
  // This is what pthread_atfork calls.
  using RegisterAtFork = int(void (*)(), void (*)(), void (*)(), void*);
  reinterpret_cast<RegisterAtFork*>(find_after_agent("__register_atfork").address())(
      before_fork, after_fork_in_parent, [] { mode(); }, nullptr);
  if (process.settings.heap) follow_allocator_extras();
  if (process.settings.marks_cpu_clocks) follow_cpu_clocks();
  if (process.settings.tries) remedy::prepare();
  disregard_earlier_origins();
  process.own = static_cast<Uninherited*>(page);
  const Mode active = enter_active_mode();
  Thread first;
  first.tid = find_tid();
  report(first, wire::HeapEvent::kStart, {});
  sampling::on_process_start();
  meet_thread(first.heap);
  return active;
}

[[gnu::constructor]] void start_at_the_latest() {
  is_constructed = true;
  mode();
}

[[gnu::destructor]] void settle_at_exit() {
  if (mode() > Mode::kOff) sampling::on_process_exit();
  if (const Hook hook; hook.thread() != nullptr) settle_accounts(*hook.thread());
}

}  // namespace

constinit Process process = {.own = &before_attaching};

Mode settle() {
  next();
  // The loader, and a sanitizer that it starts, can allocate before the C library is ready.
  // An allocator in the executable calls mmap with its locks held, and starting may need them.
  if (!is_constructed && process.own_pid == 0 && (environ == nullptr || next().program_has_malloc))
    return Mode::kOff;
  const KeepErrno keep;
  process.own->mode.store(Mode::kOff);
  return process.own_pid == 0 ? start() : follow_fork();
}

bool translate_ids(uint32_t& pid, uint32_t& tid) {
  // The recorder's /proc, if it is still mounted, answers in the recorder's terms: "PID/task/TID".
  struct stat status = {};
  char link[64] = {};
  if (system_call(SYS_newfstatat, AT_FDCWD, "/proc", &status) != 0 ||
      status.st_dev != process.settings.proc_device ||
      system_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof(link) - 1) <= 0) {
    return false;
  }
  const char* rest = std::from_chars(link, std::end(link), pid).ptr;
  std::from_chars(rest + sizeof("/task/") - 1, std::end(link), tid);
  return true;
}

uint32_t find_tid() {
  if (!process.in_other_namespace) {
    return static_cast<uint32_t>(std::max(system_call(SYS_gettid), 0L));
  }
  uint32_t pid = 0;
  uint32_t tid = 0;
  return translate_ids(pid, tid) ? tid : 0;
}

bool is_active() {
  return process.own->mode.load(std::memory_order_relaxed) > Mode::kOff &&
         process.shared.header->finished.load(std::memory_order_relaxed) == 0;
}

const wire::Settings& settings() {
  return process.settings;
}

uint32_t process_id() {
  return process.pid;
}

Thread* current_thread() {
  const bool is_forked = process.own->mode.load(std::memory_order_relaxed) == Mode::kUnsettled;
  return process.own == &before_attaching || is_forked ? nullptr : thread_if_met();
}

uint64_t spare_bytes() {
  return process.spare_bytes;
}

void* map_private(size_t bytes) {
  const long address = system_call(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

void unmap_private(void* memory, size_t bytes) {
  system_call(SYS_munmap, memory, bytes);
}

}  // namespace memprof::agent
