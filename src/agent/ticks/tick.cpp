#include "agent/ticks/tick.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>

#include "agent/core/process.h"
#include "agent/core/restrictions.h"
#include "agent/core/symbols.h"
#include "agent/probe/scout.h"
#include "agent/ticks/fault_guard.h"
#include "agent/ticks/known_mappings.h"
#include "agent/ticks/tasks.h"
#include "agent/unwind/unwind.h"
#include "arch/host.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

/// The usual length of a probe. One is due after each Settings::probe_period_ns of CPU time; those
/// that end early make room for more, and long ones for fewer.
constexpr int64_t kProbeNs = 160'000;
constexpr int64_t kLongestProbeNs = 800'000;
/// After this long off the CPU, a thread finds the caches colder than it usually has them.
constexpr uint64_t kColdAfterNs = 100'000;

/// After those of about three seconds, a recording has probes enough, and they are rarer.
constexpr uint64_t kFirstProbes = 250;
constexpr uint64_t kLaterProbeSpacing = 3;
/// Loading the decoder would cost a short process a fifth of its time. So once this many runs of a
/// program in a row have ended before their first tick, the next goes without, and has no probes.
constexpr uint8_t kBriefRunsToSkipDecoder = 32;

/// All the memory that handling a tick needs. There is one for each CPU that has handled any.
struct Workspace {
  alignas(64) std::byte stack[128 * 1024];
  alignas(Scout) std::byte scout[sizeof(Scout)];
  bool has_scout;
};

struct WorkspaceSlot {
  std::atomic<bool> busy;
  Workspace* workspace;
};

MEMPROF_LARGE constinit std::array<WorkspaceSlot, 256> workspace_slots = {};
constinit arch::DecoderLibrary decoder_library;

/// This program's entry in wire::Header::brief_runs, until the process's first tick.
constinit std::atomic<std::atomic<uint8_t>*> brief_runs = nullptr;
constinit bool is_thought_brief = false;

std::atomic<uint8_t>& brief_runs_of_program() {
  uint64_t hash = 0;
  const auto* path = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  while (path != nullptr && *path != 0) hash = scramble(hash + *path++, 0);
  auto& counts = process.shared.header->brief_runs;
  return counts[hash % counts.size()];
}

struct Tick {
  Thread& thread;
  const ucontext_t& context;
  uint64_t user_ns;
  uint32_t cpu;
  Workspace& workspace;
};

rusage usage_of_thread() {
  rusage usage = {};
  system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage;
}

long count_switches(const rusage& usage) {
  return usage.ru_nivcsw + usage.ru_nvcsw;
}

/// Whether another task has had the CPU for long since the last tick. It is a tick that preempts a
/// thread, so its signal would then arrive when the caches are at their coldest.
bool was_displaced(ThreadState& state) {
  const rusage usage = usage_of_thread();
  state.switches = count_switches(usage);
  const uint64_t away_ns = monotonic_ns() - state.times.exact_ns;
  const bool preempted = usage.ru_nivcsw != std::exchange(state.preemptions, usage.ru_nivcsw);
  return away_ns > std::exchange(state.away_ns, away_ns) + kColdAfterNs && preempted;
}

/// How long this tick may probe for.
ProbeTime probe_allowance(ThreadState& state, uint64_t user_ns) {
  if (settings().probe_period_ns == 0) return {};
  const bool is_late = settings().probes_thriftily && process.shared.header->probes >= kFirstProbes;
  const uint64_t period_ns = settings().probe_period_ns * (is_late ? kLaterProbeSpacing : 1);
  const auto earned_ns = static_cast<int64_t>(user_ns * kProbeNs / period_ns);
  state.probe_credit_ns = std::min(state.probe_credit_ns + earned_ns, 2 * kProbeNs);

  // With cold caches it can only trace, and leaves some credit for a tick that can time loads too.
  if (was_displaced(state)) {
    return state.probe_credit_ns > kProbeNs ? ProbeTime{kProbeNs, kProbeNs, false} : ProbeTime{};
  }
  if (state.probe_credit_ns <= 0) return {};
  const uint64_t usual_ns = std::max(kProbeNs, state.probe_credit_ns);
  // A young thread may end before it has paid for a long probe.
  return {usual_ns, std::clamp<uint64_t>(state.times.exact_ns / 32, usual_ns, kLongestProbeNs),
          true};
}

[[maybe_unused]] void run_ahead_of(const Tick& tick, wire::SampleMessage* sample) {
  if (!decoder_library.is_loaded()) return;
  ThreadState& state = state_of(tick.thread);
  const uint64_t start_ns = monotonic_ns();
  ProbeTime time = probe_allowance(state, tick.user_ns);
  if (sample == nullptr && time.usual_ns == 0) return;

  if (!std::exchange(tick.workspace.has_scout, true)) {
    new (tick.workspace.scout) Scout(decoder_library);
    time = {};  // Its page faults may have emptied the caches.
  }
  Scout& scout = *std::launder(reinterpret_cast<Scout*>(tick.workspace.scout));
  auto explore = [&] { scout.explore(tick.context, sample, time); };
  run_guarded(
      state, tick.context, [](void* work) { (*static_cast<decltype(explore)*>(work))(); },
      &explore);
  if (time.usual_ns == 0) return;
  ++process.shared.header->probes;
  scout.send_probe(start_ns, count_switches(usage_of_thread()) == state.switches);
  state.probe_credit_ns -=
      std::min(static_cast<int64_t>(monotonic_ns() - start_ns), 2 * kLongestProbeNs);
}

void take_sample(const Tick& tick) {
  ThreadState& state = state_of(tick.thread);
  const arch::FrameRegisters frame = arch::frame_of(tick.context);
  wire::SampleMessage sample = {monotonic_ns(), tick.user_ns, frame.ip, tick.cpu,
                                state.lost_samples};
  sample.registers = arch::registers_of(tick.context);
  sample.thread_pointer = reinterpret_cast<uint64_t>(__builtin_thread_pointer());
  if constexpr (arch::kHasProbe) run_ahead_of(tick, &sample);

  std::array<uint64_t, 1 + wire::kMaxCallers> code = {sample.ip};
  // Without -g, a few callers still lead out of most library functions.
  constexpr size_t kNearCallers = 6;
  const std::span room =
      std::span(code).subspan(1, settings().callers ? wire::kMaxCallers : kNearCallers);
  const size_t depth = unwind(frame, tick.thread, room);
  std::array<uint64_t, 1 + Registers::kCount> data = {sample.later_addr};
  std::ranges::transform(sample.registers.general, data.begin() + 1, arch::without_tag);
  announce_mappings(std::span(code).first(1 + depth), data, sample.time_ns);
  announce_name(state, sample.time_ns);
  const bool sent = send_message(wire::kSampleMessage, sample, std::as_bytes(room.first(depth)));
  state.lost_samples = sent ? 0 : state.lost_samples + 1;
}

void handle_tick(void* argument) {
  const Tick& tick = *static_cast<Tick*>(argument);
  if (settings().sample_period_ns != 0) return take_sample(tick);
  if constexpr (arch::kHasProbe) run_ahead_of(tick, nullptr);
}

}  // namespace

void prepare_for_ticks() {
  if (!arch::kHasProbe) return;
  if (settings().sample_period_ns == 0 && settings().probes_thriftily) {
    brief_runs = &brief_runs_of_program();
    is_thought_brief = *brief_runs >= kBriefRunsToSkipDecoder;
    if (is_thought_brief) return;
  }
  if (const link_map* library = open_library(MEMPROF_DECODER_LIBRARY)) {
    decoder_library.find_calls(
        [&](const char* name) { return find_in_module(*library, name).address(); });
  } else {
    report_obstacle(wire::Obstacle::kNoDecoder);
  }
}

void note_if_brief() {
  std::atomic<uint8_t>* runs = brief_runs;
  if (runs != nullptr && !process.is_forked && *runs < kBriefRunsToSkipDecoder) ++*runs;
}

void on_tick(Thread& thread, const ucontext_t& context, uint64_t user_ns) {
  if (brief_runs != nullptr) {
    if (std::atomic<uint8_t>* runs = brief_runs.exchange(nullptr)) *runs = 0;
  }
  constexpr uint64_t kWorthANoteNs = 100 * kMillisecondNs;
  if (is_thought_brief && state_of(thread).times.exact_ns > kWorthANoteNs) {
    report_obstacle(wire::Obstacle::kUsuallyBrief);
  }
  const auto cpu = static_cast<uint32_t>(::sched_getcpu());
  const size_t slots =
      std::clamp<size_t>(spare_bytes() / sizeof(Workspace), 2, workspace_slots.size());
  for (size_t i = 0; i < slots; ++i) {
    WorkspaceSlot& slot = workspace_slots[(cpu + i) % slots];
    if (slot.busy.exchange(true)) continue;
    if (slot.workspace == nullptr)
      slot.workspace = static_cast<Workspace*>(map_private(sizeof(Workspace)));
    const bool ready = slot.workspace != nullptr;
    if (ready) {
      Tick tick = {thread, context, user_ns, cpu, *slot.workspace};
      arch::memprof_call_on_stack(&tick, handle_tick, std::end(slot.workspace->stack));
    }
    slot.busy = false;
    if (ready) return;
    break;
  }
  ++state_of(thread).lost_samples;
}

void release_workspaces() {
  for (WorkspaceSlot& slot : workspace_slots) {
    if (slot.busy.exchange(true)) continue;
    if (slot.workspace != nullptr) unmap_private(slot.workspace, sizeof(Workspace));
    slot.workspace = nullptr;
    slot.busy = false;
  }
}

void reset_workspaces() {
  for (WorkspaceSlot& slot : workspace_slots) {
    if (!slot.busy) continue;
    slot.workspace = nullptr;  // It was left half-written.
    slot.busy = false;
  }
}

}  // namespace memprof::agent::sampling
