#include "record/sources/sources.h"

#include <unistd.h>

#include "base/clock.h"
#include "record/timer/probe_latencies.h"
#include "system/proc.h"

namespace memprof::record {
namespace {

// The kernel fires a CPU-time timer at most once a tick, so this asks for every tick.
constexpr uint64_t kSignalPeriodNs = kMillisecondNs;

std::vector<std::string> own_environment() {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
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
      obstacle_ = AgentLink::obstacle(executable_);
    }
    if (options.probe == true) {
      if (obstacle_) fail_usage("--probe cannot reach this program: {}; drop it", *obstacle_);
      agent_options_.probe_period_ns = kFastProbePeriodNs;
    } else if (!options.probe.has_value()) {
      agent_options_.probe_period_ns = kDefaultProbePeriodNs;
    }
    agent_options_.heap = options.heap;
    agent_options_.deep_stacks = !options.alloc_wrappers.empty();
  }

  Sources open() {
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
  Sources hold_program(std::unique_ptr<AgentLink> agent) {
    Sources sources = {.agent = std::move(agent)};
    std::vector<std::string> environment = own_environment();
    if (sources.agent) environment = sources.agent->preload_into(std::move(environment));
    if (!options_.command.empty()) {
      sources.program =
          std::make_unique<system::Program>(executable_, options_.command, environment, signals_);
    }
    return sources;
  }

  /// Null if it is not wanted, or cannot be had and was not asked for: samples come first.
  std::unique_ptr<AgentLink> agent_beside_perf_events() {
    if (obstacle_ || !(options_.heap || options_.probe == true)) return nullptr;
    try {
      return std::make_unique<AgentLink>(agent_options_);
    } catch (const Error& error) {
      if (options_.probe == true) throw;
      obstacle_ = error.what();
      return nullptr;
    }
  }

  Sources with_perf_events() {
    Sources sources = hold_program(agent_beside_perf_events());
    perf::Request request = options_.request;
    request.with_agent = sources.agent != nullptr;
    sources.sampler = std::make_unique<perf::Sampler>(kernel_, request,
                                                      target_of(options_, sources.program.get()));
    const Source source = sources.sampler->source();
    if (options_.probe == true && !samples_time(source)) {
      fail_usage("--probe does not go with the {} source; drop it, or add --source timer",
                 source_name(source));
    }
    if (sources.agent && !samples_time(source)) sources.agent->cancel_probes();
    if (!request.source) sources.reason = sources.sampler->reason();
    if (options_.heap && obstacle_) {
      sources.notes.push_back(
          fmt::format("heap blocks are not named, because the agent cannot go into the program: {}",
                      *obstacle_));
    }
    return sources;
  }

  Sources with_signals(const std::string& reason) {
    agent_options_.sample_period_ns = signal_period_ns(options_.request);
    agent_options_.callers = options_.request.callers;
    Sources sources = hold_program(std::make_unique<AgentLink>(agent_options_));
    sources.reason = reason;
    return sources;
  }

  perf::Kernel& kernel_;
  const Options& options_;
  const system::SignalInbox& signals_;
  std::string executable_;
  std::optional<std::string> obstacle_;
  AgentOptions agent_options_;
};

}  // namespace

bool is_system_wide(const Options& options) {
  return options.all_cpus || (options.command.empty() && options.pids.empty());
}

Sources open_sources(perf::Kernel& kernel, const Options& options,
                     const system::SignalInbox& signals) {
  return Opener(kernel, options, signals).open();
}

}  // namespace memprof::record
