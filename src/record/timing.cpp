#include "record/timing.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/sources/agent_memory.h"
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

uint64_t digest_of(const Fd& file) {
  std::string piece(1 << 20, '\0');
  uint64_t digest = 0;
  for (uint64_t offset = 0;
       const size_t count = read_at(file.get(), offset, piece, "the program's output");
       offset += count) {
    digest = mix(digest + std::hash<std::string_view>{}({piece.data(), count}));
  }
  return digest;
}

std::string last_line_of(const Fd& file) {
  std::string end(200, '\0');
  const uint64_t size = file_size(file.get());
  end.resize(read_at(file.get(), size - std::min<uint64_t>(size, end.size()), end,
                     "the program's output"));
  const std::string_view text = trim(end);
  return std::string(text.substr(text.rfind('\n') + 1));
}

}  // namespace

TimedRun time_run(const Options& options, const Treatment& treatment,
                  std::optional<double> limit_ns) {
  std::vector<std::string> environment = system::own_environment();
  for (const std::string& tunable : treatment.tunables)
    prepend_to(environment, "GLIBC_TUNABLES", tunable);
  if (!treatment.allocator.empty()) prepend_to(environment, "LD_PRELOAD", treatment.allocator);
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
  const Fd output = open_scratch_file();
  const Fd errors = open_scratch_file();
  system::Program program(system::find_executable(options.command.front()), options.command,
                          environment, signals, {STDIN_FILENO, output.get(), errors.get()});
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
  run.output_digest = digest_of(output);
  run.last_error = last_line_of(errors);
  if (memory) {
    const wire::Trial& trial = memory->layout().header->trial;
    run.has_matched = trial.has_matched;
    run.has_applied = trial.has_applied;
    run.has_new_malloc = trial.has_new_malloc;
  }
  return run;
}

}  // namespace memprof::record
