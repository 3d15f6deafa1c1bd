#include "record/sources/agent_source.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include <fmt/core.h>

#include "record/sources/agent_obstacles.h"

namespace memprof::record {
namespace {

constexpr uint64_t kReclaimPeriodNs = 250 * kMillisecondNs;
/// A block in a nursery has its name after one or two of these.
constexpr uint64_t kSweepPeriodNs = 7 * kMillisecondNs;
constexpr uint64_t kUsualCyclesPerUs = 2500;

wire::Settings agent_settings(const AgentOptions& options, const AgentClock& clock) {
  const uint64_t ticks_per_us = clock.counts_cycles() ? kUsualCyclesPerUs : 1000;
  return {.first_tick = clock.first_tick(),
          .ticks_per_us = options.every_block ? 0 : ticks_per_us,
          .sample_period_ns = options.sample_period_ns.value_or(0),
          .probe_period_ns = options.probe_period_ns.value_or(0),
          .probes_thriftily = options.probes_thriftily,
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

AgentSource::AgentSource(const AgentOptions& options)
    : options_(options),
      benchmarks_(BenchmarkFile::for_command(options.command)),
      injection_(options.library),
      memory_(agent_settings(options, clock_), options.buffer_bytes),
      messages_(options.sample_period_ns.has_value(), options.callers),
      reader_(memory_.layout(), messages_) {
  memory_.layout().header->settings.marks_cpu_clocks = benchmarks_.has_value();
}

void AgentSource::stop() {
  messages_.keep_samples_until(monotonic_ns());
  is_stopped_ = true;
}

void AgentSource::describe_regions(Run& run) {
  RegionLog log = messages_.regions();
  if (memory_.layout().header->has_lost_marks) log.give_up();
  if (benchmarks_) {
    const std::vector<BenchmarkResult> results = benchmarks_->read();
    const size_t missed = results.size() - log.add_benchmarks(results);
    if (results.empty()) {
      run.notes.emplace_back(
          "Google Benchmark reported no iterations, so costs cannot be judged for each; leave out "
          "--benchmark_out_format and --benchmark_report_aggregates_only");
    } else if (missed != 0) {
      run.notes.push_back(
          fmt::format("{} of {} benchmarks could not be found in the run, and are not judged; mark "
                      "them with annotate.h",
                      missed, results.size()));
    }
  }
  log.finish(run);
}

void AgentSource::cancel_probes() {
  options_.probe_period_ns.reset();
  memory_.layout().header->settings.probe_period_ns = 0;
}

void AgentSource::offer(Capabilities& capabilities) {
  capabilities.probes = options_.probe_period_ns.has_value();
  capabilities.mark_last_frame = [this](const BlockOrigin& origin, size_t frame) {
    mark_last_frame(origin, frame);
  };
  capabilities.reward = [this](const BlockOrigin& origin) {
    ++memory_.layout().header->touches[origin.wire_id % wire::kAccounts];
  };
}

void AgentSource::describe(Run& run) {
  run.heap_tracked = options_.heap && reader_.has_heap_events();
  run.lost_heap_events = reader_.lost_heap_events();
  messages_.describe(run, reader_.lost_messages());
  if (is_stopped_) describe_regions(run);
  const bool sampling = options_.sample_period_ns.has_value();
  for (std::string& note : obstacle_notes(*memory_.layout().header, sampling)) {
    run.notes.push_back(std::move(note));
  }
}

std::string AgentSource::plan() const {
  if (!options_.sample_period_ns) return {};
  return "no perf events: the agent sets a CPU-time timer on each thread\n";
}

uint64_t AgentSource::patience_ns() const {
  // There is room for far longer, but chunks that are reused soon stay in the cache.
  return (reader_.busy_chunks() > 32 ? 2 : 10) * kMillisecondNs;
}

uint64_t AgentSource::drain(Delivery& out) {
  const ClockReading now = clock_.read();
  out.heap.clock.insert(out.heap.clock.end(), {std::exchange(last_reading_, now), now});
  if (now.ns - reclaimed_ns_ > kReclaimPeriodNs) {
    reclaimed_ns_ = now.ns;
    reader_.reclaim(is_task_alive, now.ticks, out.heap);
  }
  const auto read_ticks = [this] { return clock_.now_ticks(); };
  if (now.ns - swept_ns_ > kSweepPeriodNs) {
    swept_ns_ = now.ns;
    reader_.sweep_nurseries(read_ticks, out.heap);
  }
  reader_.drain(read_ticks, out);
  return now.ns - kPublishingDelayNs;
}

void AgentSource::mark_last_frame(const BlockOrigin& origin, size_t frame) {
  wire::Header& header = *memory_.layout().header;
  wire::LastFrame& slot = header.last_frames[last_frames_written_ % wire::kLastFrameSlots];
  slot.pid_and_origin = uint64_t{origin.pid} << 32 | origin.wire_id;
  slot.address = origin.stack[frame];
  header.last_frames_written = ++last_frames_written_;
}

}  // namespace memprof::record
