#include "record/timing.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/clock.h"
#include "record/kept_output.h"
#include "record/sources/agent_memory.h"
#include "record/sources/benchmarks.h"
#include "record/sources/injection.h"
#include "system/program.h"

namespace memprof::record {
namespace {

/// Puts `value` first in a variable that is a list with colons.
void prepend_to(std::vector<std::string>& environment, std::string_view name,
                const std::string& value) {
  const std::string start = fmt::format("{}=", name);
  const auto entry = std::ranges::find_if(
      environment, [&](const std::string& one) { return one.starts_with(start); });
  if (entry == environment.end()) {
    environment.push_back(start + value);
  } else {
    entry->insert(start.size(), value + ':');
  }
}

/// Benchmarks count alike, whatever their size, so their mean is the geometric one.
double time_for_work_ns(const TimedRun& run, double work,
                        std::span<const BenchmarkResult> benchmarks) {
  if (work > 0) return run.time_ns / work;
  if (benchmarks.empty()) return run.time_ns;
  double logarithms = 0;
  for (const BenchmarkResult& one : benchmarks)
    logarithms += std::log(one.real_ns / one.iterations);
  return std::exp(logarithms / static_cast<double>(benchmarks.size()));
}

}  // namespace

TimedRun time_run(const Options& options, const Treatment& treatment,
                  std::optional<double> limit_ns) {
  std::vector<std::string> environment = system::own_environment();
  for (const std::string& tunable : treatment.tunables)
    prepend_to(environment, "GLIBC_TUNABLES", tunable);
  if (!treatment.allocator.empty()) prepend_to(environment, "LD_PRELOAD", treatment.allocator);
  const std::optional<BenchmarkFile> benchmarks = BenchmarkFile::for_command(options.command);
  if (benchmarks) environment = benchmarks->added_to(std::move(environment));
  std::optional<AgentMemory> memory;
  std::optional<Injection> injection;
  if (treatment.with_agent || !treatment.rules.empty()) {
    wire::Trial& trial =
        memory
            .emplace(wire::Settings{.deep_stacks = !options.alloc_wrappers.empty(), .tries = true},
                     0)
            .layout()
            .header->trial;
    trial.rule_count = std::min(treatment.rules.size(), trial.rules.size());
    std::copy_n(treatment.rules.begin(), trial.rule_count, trial.rules.begin());
    environment = injection.emplace("").preload_into(std::move(environment), memory->link());
  }

  const system::SignalInbox signals;
  const KeptOutput output;
  system::Program program(system::find_executable(options.command.front()), options.command,
                          environment, signals, output.streams());
  program.release();
  const uint64_t start_ns = monotonic_ns();
  pollfd end = {program.fd(), POLLIN, 0};
  const int limit_ms = limit_ns ? static_cast<int>(std::min(*limit_ns / kMillisecondNs, 1e9)) : -1;
  TimedRun run = {.timed_out = TEMP_FAILURE_RETRY(::poll(&end, 1, limit_ms)) == 0};
  run.time_ns = static_cast<double>(monotonic_ns() - start_ns);
  if (run.timed_out) ::kill(program.pid(), SIGKILL);
  run.exit_status = program.reap();
  run.peak_bytes = static_cast<uint64_t>(program.usage().ru_maxrss) << 10;
  run.page_faults = program.usage().ru_minflt;
  run.output_digest = output.digest();
  run.last_error = output.last_error();
  double work = 0;
  if (memory) {
    const wire::Trial& trial = memory->layout().header->trial;
    run.has_matched = trial.has_matched;
    run.has_applied = trial.has_applied;
    run.has_new_malloc = trial.has_new_malloc;
    work = static_cast<double>(trial.work);
  }
  if (!options.work_pattern.empty()) work = output.work(options.work_pattern);
  run.time_for_work_ns =
      time_for_work_ns(run, work, benchmarks ? benchmarks->read() : std::vector<BenchmarkResult>());
  return run;
}

}  // namespace memprof::record
