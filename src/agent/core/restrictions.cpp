#include "agent/core/restrictions.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"
#include "agent/wire/admission.h"

namespace memprof::agent {
namespace {

/// A program that gives itself less than this may need every megabyte.
constexpr uint64_t kGenerousLimit = uint64_t{1} << 30;

constinit std::atomic<wire::Obstacle> why_gate_closed = wire::Obstacle::kSandbox;

/// A limit that memprof itself runs under is its user's choice, and the agent makes do with it.
bool is_tight(uint64_t limit) {
  return limit < std::min(kGenerousLimit, settings().memory_limit);
}

/// False after vfork, where the memory is the parent's and the limits are not.
bool owns_agent_memory() {
  mode();
  return process.shared.header != nullptr && !process.has_stood_down &&
         system_call(SYS_getpid) == process.own_pid;
}

/// Whether a new program could load the library and attach, after any change of user, root or
/// namespace. access disregards the capabilities that exec will drop, and open heeds Landlock.
bool can_reach_agent() {
  const char* path = agent_module().l_name;
  if (system_call(SYS_faccessat, AT_FDCWD, path, R_OK) != 0) return false;
  const long library = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (library >= 0) system_call(SYS_close, library);
  shmid_ds status = {};
  if (library == -EACCES || system_call(SYS_shmctl, process.link.segment, IPC_STAT, &status) != 0) {
    return false;
  }
  const long user = system_call(SYS_geteuid);
  return user == 0 || user == status.shm_perm.uid;
}

void fit_within(uint64_t limit) {
  constexpr uint64_t kFewestChunks = 64;
  process.spare_bytes = std::min(process.spare_bytes.load(), limit / wire::kShareOfLimit);
  keep_chunks(std::max(kFewestChunks, limit / wire::kShareOfLimit / wire::kChunkBytes));
}

}  // namespace

void report_obstacle(wire::Obstacle obstacle, const char* path) {
  using Report = wire::ObstacleReport;
  if (process.shared.header == nullptr) return;
  Report& report = process.shared.header->obstacles[static_cast<size_t>(obstacle)];
  Report::State unmet = Report::kUnmet;
  if (!report.state.compare_exchange_strong(unmet, Report::kBeingWritten)) return;
  std::string_view name = path != nullptr ? path : program_invocation_name;
  name.remove_prefix(name.rfind('/') + 1);
  std::copy_n(name.begin(), std::min(name.size(), report.program.size()), report.program.begin());
  report.state = Report::kMet;
}

void stand_down(wire::Obstacle obstacle) {
  if (process.shared.header == nullptr) return;
  if (!process.has_stood_down.exchange(true)) {
    report_obstacle(obstacle);
    abandon_heap();
  }
  process.own->mode.store(Mode::kOff);
  // After vfork, the thread's state is that of the parent's thread.
  const bool is_own = system_call(SYS_getpid) == process.own_pid;
  Thread* thread = is_own ? current_thread() : nullptr;
  sampling::on_stand_down(thread);
  if (thread != nullptr && !thread->busy && !thread->sending) {
    thread->heap.close();
    thread->messages.close();
  }
  keep_chunks(0);
}

void stand_down_for_good(wire::Obstacle obstacle) {
  mode();
  if (kernel_gate.is_closed()) return;
  why_gate_closed = obstacle;
  stand_down(obstacle);
  kernel_gate.close();
}

void adapt_to_memory_limit() {
  const Gate::Pass pass(kernel_gate);
  if (!pass || !owns_agent_memory()) return;
  const uint64_t limit = wire::memory_limit();
  if (is_tight(limit)) return stand_down(wire::Obstacle::kMemoryLimit);
  if (limit != RLIM_INFINITY) fit_within(limit);
}

void adapt_to_signal_limit() {
  if (owns_agent_memory()) sampling::on_signal_limit();
}

void adapt_to_locking() {
  if (!owns_agent_memory()) return;
  // Only the kernel can weigh the limit against capabilities and namespaces. It refuses a locked
  // mapping that is too large, and gives no pages to one that cannot be accessed.
  const long trial = system_call(SYS_mmap, nullptr, kGenerousLimit, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1);
  if (trial < 0) return stand_down(wire::Obstacle::kLockedMemory);
  system_call(SYS_munmap, trial, kGenerousLimit);
  fit_within(kGenerousLimit);
}

std::optional<wire::Obstacle> obstacle_to_children() {
  const Gate::Pass pass(kernel_gate);
  if (!pass) return why_gate_closed;
  if (wire::sandbox_depth() > process.link.sandbox_depth) return wire::Obstacle::kSandbox;
  if (is_tight(wire::memory_limit())) return wire::Obstacle::kMemoryLimit;
  return can_reach_agent() ? std::nullopt : std::optional(wire::Obstacle::kUnreachable);
}

}  // namespace memprof::agent
