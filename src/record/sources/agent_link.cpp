#include "record/sources/agent_link.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "binary/elf_file.h"
#include "record/sources/agent_clock.h"
#include "record/sources/agent_memory.h"
#include "record/sources/agent_reader.h"
#include "record/sources/signal_listener.h"

namespace memprof::record {
namespace {

constexpr uint64_t kReclaimPeriodNs = 250 * kMillisecondNs;

std::string find_agent_library() {
  constexpr char kName[] = "libmemprof-agent.so";
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto installed = (folder / MEMPROF_AGENT_DIR / kName).lexically_normal();
  for (const auto& path : {folder / kName, installed}) {
    if (::access(path.c_str(), R_OK) == 0) return path;
  }
  fail("cannot find {}; reinstall memprof, or record with --source timer --no-heap --no-probe",
       installed.string());
}

wire::Settings agent_settings(const AgentOptions& options, const AgentClock& clock) {
  return {.first_tick = clock.first_tick(),
          .sample_period_ns = options.sample_period_ns.value_or(0),
          .probe_period_ns = options.probe_period_ns.value_or(0),
          .callers = options.callers,
          .heap = options.heap,
          .deep_stacks = options.deep_stacks,
          .ticks_are_cycles = clock.counts_cycles()};
}

/// Signal 0 only asks. Another user's process answers EPERM, and so is alive.
bool is_task_alive(uint32_t pid, uint32_t tid) {
  if (pid == 0 || pid > INT32_MAX || tid > INT32_MAX) return false;
  const long result =
      tid == 0 ? ::kill(static_cast<pid_t>(pid), 0) : ::syscall(SYS_tgkill, pid, tid, 0);
  return result == 0 || errno != ESRCH;
}

}  // namespace

struct AgentLink::State {
  explicit State(const AgentOptions& given)
      : options(given),
        library(given.library.empty() ? find_agent_library() : given.library),
        memory(agent_settings(given, clock), given.buffer_bytes),
        listener(given.sample_period_ns || given.probe_period_ns ? make_signal_listener(given)
                                                                 : nullptr),
        reader(memory.layout(), heaps, listener.get()) {
    // LD_PRELOAD has no way to quote its separators.
    if (library.find_first_of(" :") != std::string::npos) {
      library_file = open_regular_file(library);
      library = fmt::format("/proc/{}/fd/{}", ::getpid(), library_file.get());
    }
  }

  AgentOptions options;
  std::string library;
  Fd library_file;
  AgentClock clock;
  AgentMemory memory;
  HeapHistory heaps;
  std::unique_ptr<AgentListener> listener;
  AgentReader reader;
  uint64_t reclaimed_ns = monotonic_ns();
  uint64_t last_frames_written = 0;
};

AgentLink::AgentLink(const AgentOptions& options) : state_(std::make_unique<State>(options)) {}
AgentLink::~AgentLink() = default;

std::optional<std::string> AgentLink::obstacle(const std::string& executable) {
  struct stat status = {};
  if (::stat(executable.c_str(), &status) != 0) return std::nullopt;
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) return "it is setuid";
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()) return "it is setgid";
  if (::getuid() != 0 && ::getxattr(executable.c_str(), "security.capability", nullptr, 0) > 0) {
    return "it has file capabilities";
  }
  Fd file = open_regular_file(executable);
  std::array<char, 5> ident = {};
  if (file) read_at(file.get(), 0, ident, executable);
  if (std::string_view(ident.data(), ident.size()) == "\177ELF\1") return "it is a 32-bit program";
  const auto elf = file ? binary::ElfFile::open(std::move(file), executable, "") : nullptr;
  if (elf == nullptr) return std::nullopt;  // A script: its interpreter takes the agent.
  if (!elf->has_interpreter()) return "it is statically linked";
  if (elf->is_sanitized()) return "it is built with a sanitizer";
  return std::nullopt;
}

std::vector<std::string> AgentLink::preload_into(std::vector<std::string> environment) const {
  constexpr std::string_view kPreload = "LD_PRELOAD=";
  const std::string link_prefix = std::string(wire::kLinkVariable) + "=";
  std::string libraries = state_->library;
  std::erase_if(environment, [&](const std::string& entry) {
    // First in the list, the agent sees the calls to an allocator that is preloaded too.
    if (entry.starts_with(kPreload)) libraries += ":" + entry.substr(kPreload.size());
    return entry.starts_with(kPreload) || entry.starts_with(link_prefix);
  });
  environment.push_back(std::string(kPreload) + libraries);
  environment.push_back(link_prefix + state_->memory.link());
  return environment;
}

void AgentLink::cancel_probes() {
  state_->options.probe_period_ns.reset();
  state_->memory.layout().header->settings.probe_period_ns = 0;
}

bool AgentLink::probes() const {
  return state_->options.probe_period_ns.has_value();
}

uint64_t AgentLink::patience_ns() const {
  // There is room for far longer, but chunks that are reused soon stay in the cache.
  return (state_->reader.busy_chunks() > 32 ? 2 : 10) * kMillisecondNs;
}

void AgentLink::drain(std::vector<Observation>& out) {
  State& state = *state_;
  state.clock.synchronize();
  if (const uint64_t now = monotonic_ns(); now - state.reclaimed_ns > kReclaimPeriodNs) {
    state.reclaimed_ns = now;
    state.reader.reclaim(is_task_alive, state.clock.now_ticks());
  }
  state.reader.drain([&] { return state.clock.now_ticks(); }, out);
}

void AgentLink::advance(uint64_t time_ns) {
  state_->heaps.advance(state_->clock.ticks_at(time_ns));
}

void AgentLink::apply(const TaskEvent& task) {
  // The agents say the rest themselves; but a program may start that has none. Under `signal`
  // such a program has no samples either, and task events may be later than its first blocks.
  const bool is_new_process = task.kind == TaskEvent::Kind::kFork && task.pid != task.parent_pid;
  if (!state_->options.sample_period_ns &&
      (is_new_process || task.kind == TaskEvent::Kind::kExec)) {
    state_->heaps.reset(task.pid);
  }
}

std::optional<Block> AgentLink::block_at(uint32_t pid, uint64_t address) {
  return state_->heaps.block_at(pid, address);
}

uint64_t AgentLink::thread_pointer(uint32_t pid, uint32_t tid) const {
  const ProcessHeap* heap = state_->heaps.find(pid);
  return heap == nullptr ? 0 : heap->thread_pointer(tid);
}

bool AgentLink::paused(uint32_t pid) const {
  const ProcessHeap* heap = state_->heaps.find(pid);
  return heap != nullptr && heap->paused;
}

std::span<const Origin> AgentLink::origins() const {
  return state_->heaps.origins();
}

void AgentLink::mark_last_frame(const Origin& origin, size_t frame) {
  wire::Header& header = *state_->memory.layout().header;
  wire::LastFrame& slot = header.last_frames[state_->last_frames_written % wire::kLastFrameSlots];
  slot.pid_and_origin = uint64_t{origin.pid} << 32 | origin.wire_id;
  slot.address = origin.stack[frame];
  header.last_frames_written = ++state_->last_frames_written;
}

void AgentLink::describe_run(Run& run) const {
  const State& state = *state_;
  const auto note = [&run](const std::string& text) {
    if (std::ranges::find(run.notes, text) == run.notes.end()) run.notes.push_back(text);
  };
  run.heap_tracked = state.options.heap && state.heaps.has_started();
  run.lost_heap_events = state.reader.lost_heap_events();
  if (state.heaps.has_given_up()) {
    note("the program overwrote the agent's memory, so heap blocks have no names from then on");
  }
  if (state.heaps.origins().size() >= wire::kMaxOrigins) {
    note(fmt::format("blocks from call stacks beyond the first {} have no names",
                     wire::kMaxOrigins));
  }
  if (state.listener != nullptr) state.listener->describe_run(run, state.reader.lost_messages());
}

}  // namespace memprof::record
