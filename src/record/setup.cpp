#include "record/setup.h"

#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "record/sources/agent_obstacles.h"
#include "record/sources/agent_source.h"
#include "record/sources/perf_source.h"
#include "record/sources/proc_source.h"
#include "record/targets.h"
#include "record/timer/probe_latencies.h"
#include "system/processes.h"

namespace memprof::record {
namespace {

// The kernel fires a CPU-time timer at most once a tick, so this asks for every tick.
constexpr uint64_t kSignalPeriodNs = kMillisecondNs;

/// Whether every process is sampled.
bool is_system_wide(const Options& options) {
  return options.all_cpus || (options.command.empty() && options.pids.empty());
}

/// The first of the given options that only perf_event_open can honour.
std::optional<std::string_view> option_needing_perf(const Options& options) {
  const perf::Request& request = options.request;
  const std::initializer_list<std::pair<bool, std::string_view>> given = {
      {!options.pids.empty(), "-p"},
      {is_system_wide(options), "-a"},
      {!options.cpus.empty(), "-C"},
      {!request.events.empty(), "-e"},
      {request.latency_threshold.has_value(), "--ldlat"},
      {request.period && !request.source, "-c"},
      {request.ring_pages.has_value(), "-m"},
      {request.skid, "--skid"},
      {request.phys_addresses, "--phys-data"}};
  for (const auto& [present, name] : given) {
    if (present) return name;
  }
  return std::nullopt;
}

uint64_t signal_period_ns(const perf::Request& request) {
  const uint64_t period_ns = request.frequency_hz ? kSecondNs / *request.frequency_hz
                                                  : request.period.value_or(kSignalPeriodNs);
  if (period_ns < kSignalPeriodNs) {
    fail_usage(
        "the signal source fires at most once a kernel tick; ask for at most -F 1000, "
        "or use --source timer");
  }
  return period_ns;
}

perf::Target target_of(const Options& options, const system::Program* program) {
  perf::Target target = {.cpus = options.cpus, .delayed = options.delay_ns != 0};
  for (const pid_t pid : options.pids) {
    const std::vector<pid_t> threads = system::list_threads(pid);
    if (threads.empty()) fail("there is no process {}; check the number given to -p", pid);
    target.threads.insert(target.threads.end(), threads.begin(), threads.end());
  }
  if (options.pids.empty() && !is_system_wide(options)) {
    target.threads = {program->pid()};
    target.held = true;
  }
  return target;
}

class Opener {
 public:
  Opener(perf::Kernel& kernel, const Options& options, const system::SignalInbox& signals)
      : kernel_(kernel), options_(options), signals_(signals) {
    if (!options.command.empty()) executable_ = system::find_executable(options.command.front());
    if (options.command.empty() || !options.pids.empty()) {
      obstacle_ = "it is running already";
    } else {
      obstacle_ = agent_obstacle(executable_, options.command);
    }
    if (options.probe == true) {
      if (obstacle_) fail_usage("--probe cannot reach this program: {}; drop it", *obstacle_);
      agent_options_.probe_period_ns = kFastProbePeriodNs;
    } else if (!options.probe.has_value()) {
      agent_options_.probe_period_ns = kDefaultProbePeriodNs;
      agent_options_.probes_thriftily = true;
    }
    agent_options_.heap = options.heap;
    agent_options_.every_block = options.every_block;
    agent_options_.command = options.command;
    agent_options_.deep_stacks = !options.alloc_wrappers.empty();
  }

  Setup open() {
    if (options_.request.source == Source::kSignal) {
      if (const auto option = option_needing_perf(options_)) {
        fail_usage("the signal source cannot honour {}; drop it, or choose another source",
                   *option);
      }
      if (obstacle_) {
        fail("the signal source cannot reach this program: {}; use --source timer", *obstacle_);
      }
      return with_signals("");
    }
    try {
      return with_perf_events();
    } catch (const perf::Refused& refusal) {
      if (options_.request.source || option_needing_perf(options_)) throw;
      if (obstacle_) {
        fail("{} (the signal source cannot stand in: {})", refusal.what(), *obstacle_);
      }
      return with_signals(refusal.reason);
    }
  }

 private:
  std::unique_ptr<system::Program> hold_program(const std::vector<std::string>& environment) const {
    if (options_.command.empty()) return nullptr;
    return std::make_unique<system::Program>(executable_, options_.command, environment, signals_,
                                             options_.streams);
  }

  void complete(Setup& setup) const {
    const Run run = setup.sources.describe();
    ProcSource::Scope scope = {.pids = options_.pids,
                               .are_running = is_system_wide(options_) || !options_.pids.empty(),
                               .with_kernel = std::ranges::any_of(run.events, &Event::has_kernel)};
    if (!scope.are_running) scope.pids = {setup.program->pid()};
    if (run.source() == Source::kSignal && !options_.request.operation) {
      scope.fault_event = run.events.size();
    }
    auto processes = std::make_unique<ProcSource>(std::move(scope));
    setup.processes = processes.get();
    setup.sources.add(std::move(processes));
    setup.executable = executable_;
    if (options_.descendants) return;
    if (std::string note = note_on_descendants(options_.pids); !note.empty())
      setup.notes.push_back(std::move(note));
  }

  /// Null if it is not wanted, or cannot be had and was not asked for: samples come first.
  std::unique_ptr<AgentSource> agent_beside_perf_events() {
    if (obstacle_ || !(options_.heap || options_.probe == true)) return nullptr;
    try {
      return std::make_unique<AgentSource>(agent_options_);
    } catch (const Error& error) {
      if (options_.probe == true) throw;
      obstacle_ = error.what();
      return nullptr;
    }
  }

  Setup with_perf_events() {
    std::unique_ptr<AgentSource> agent = agent_beside_perf_events();
    Setup setup = {hold_program(agent ? agent->preload_into(system::own_environment())
                                      : system::own_environment())};
    perf::Request request = options_.request;
    request.with_agent = agent != nullptr;
    auto events =
        std::make_unique<PerfSource>(kernel_, request, target_of(options_, setup.program.get()));
    const Source source = events->sampler().source();
    const bool has_timer = events->sampler().has_timer();
    if (options_.probe == true && !has_timer) {
      fail_usage(
          "--probe needs the timer, and these options give only {}; drop it, or use --source timer",
          source_name(source));
    }
    if (!request.source) setup.reason = events->sampler().reason();
    if (options_.heap && obstacle_) {
      setup.notes.push_back(
          fmt::format("heap blocks are not named, because the agent cannot go into the program: {}",
                      *obstacle_));
    }
    setup.sources.add(std::move(events));
    if (agent) {
      if (!has_timer) agent->cancel_probes();
      setup.sources.add(std::move(agent));
    }
    complete(setup);
    return setup;
  }

  Setup with_signals(const std::string& reason) {
    agent_options_.sample_period_ns = signal_period_ns(options_.request);
    agent_options_.callers = options_.request.callers;
    auto agent = std::make_unique<AgentSource>(agent_options_);
    Setup setup = {.program = hold_program(agent->preload_into(system::own_environment())),
                   .reason = reason};
    setup.sources.add(std::move(agent));
    complete(setup);
    return setup;
  }

  perf::Kernel& kernel_;
  const Options& options_;
  const system::SignalInbox& signals_;
  std::string executable_;
  std::optional<std::string> obstacle_;
  AgentOptions agent_options_;
};

}  // namespace

Setup set_up(perf::Kernel& kernel, const Options& options, const system::SignalInbox& signals) {
  return Opener(kernel, options, signals).open();
}

}  // namespace memprof::record
