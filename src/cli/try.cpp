#include <malloc.h>

#include <csignal>
#include <memory>

#include <fmt/format.h>

#include "base/error.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/recording.h"
#include "cli/sources.h"
#include "formats/open.h"
#include "gate/baseline.h"
#include "record/sources/benchmarks.h"
#include "record/timing.h"
#include "render/views/experiments.h"
#include "render/wording/numbers.h"
#include "system/program.h"
#include "system/settings.h"

namespace memprof::cli {
namespace {

struct TryOptions {
  Reading reading;
  record::Options recording;
  std::vector<gate::WantedRemedy> remedies;
  std::vector<gate::Experiment> allocators;
  std::optional<size_t> repeat;
};

/// A signal that was meant for memprof goes to the program, and ends the whole of `try`.
void stop_if_asked(int exit_status) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (exit_status == 128 + number || system::late_signal() == number)
      fail("stopped by signal {}; nothing was judged", number);
  }
}

class TrySession {
 public:
  explicit TrySession(const TryOptions& options) : options_(options) {
    laboratory_.rounds = options.repeat;
    laboratory_.run = [this](Treatment treatment, std::optional<double> limit_ns) {
      treatment.with_agent |= counts_own_work_;
      reruns_.rewind_input();
      TimedRun run = record::time_run(options_.recording, treatment, limit_ns);
      stop_if_asked(run.exit_status);
      return run;
    };
    laboratory_.on_round = [](size_t round, size_t rounds) {
      say(fmt::format("round {} of {}", round, rounds));
    };
  }

  render::ExperimentsView run() {
    say("the command will run many times, so it must be safe to repeat; the first run is recorded");
    const record::Summary summary = reruns_.record(options_.recording);
    stop_if_asked(summary.exit_status);
    require_work(options_.recording, summary.run);
    counts_own_work_ = options_.recording.work_pattern.empty() &&
                       !record::BenchmarkFile::for_command(options_.recording.command) &&
                       summary.run.has_work();
    laboratory_.exit_status = summary.exit_status;
    if (summary.exit_status != 0)
      warn(
          fmt::format("the command ended with status {}; every run is expected to end the same way",
                      summary.exit_status));
    const std::vector<gate::Experiment> experiments = plan();
    // A new process starts with the peak of the one that forked it.
    ::malloc_trim(0);
    if (experiments.empty()) return view_;

    say(fmt::format(
        "timing the plain program and {} by turns, {} times each; their output is not shown",
        render::counted(experiments.size(), "change"),
        options_.repeat ? std::to_string(*options_.repeat)
                        : fmt::format("{} to {}", gate::Laboratory::kFirstRounds,
                                      gate::Laboratory::kMostRounds)));
    view_.results = run_experiments(experiments, laboratory_);
    if (const auto winners = gate::winners(view_.results); !winners.empty()) {
      say("timing the winners together");
      view_.together = run_experiments({{gate::combined(winners)}}, laboratory_).front();
    }
    const std::string setting = system::read_setting("/sys/kernel/mm/transparent_hugepage/enabled");
    view_.huge_pages_are_off = setting.empty() || setting.find("[never]") != std::string::npos;
    return view_;
  }

 private:
  std::vector<gate::Experiment> plan() {
    const profile::Profile profile =
        options_.reading.resolve(formats::open_recording(reruns_.recording_path()),
                                 options_.recording.command.front(), naming::Detail::kCode);
    const analysis::Consultation consultation({&profile, 1}, options_.reading.filter);
    std::vector<gate::Experiment> experiments;
    if (options_.remedies.empty()) experiments = gate::experiments_from_advice(consultation);
    for (const gate::WantedRemedy& wanted : options_.remedies) {
      std::ranges::move(experiments_for(wanted, consultation), std::back_inserter(experiments));
    }
    experiments.insert(experiments.end(), options_.allocators.begin(), options_.allocators.end());
    view_.opening = render::experiments_opening(consultation, experiments.empty());
    return experiments;
  }

  const TryOptions& options_;
  Reruns reruns_;
  bool counts_own_work_ = false;  ///< Through annotate.h, which takes the agent.
  gate::Laboratory laboratory_;
  render::ExperimentsView view_;
};

int run_try(const TryOptions& options) {
  const Reading& reading = options.reading;
  if (options.recording.command.empty())
    fail_usage("no command is named; give one after --, as in memprof try -- ./app");
  check_writable(reading.output);
  const render::ExperimentsView view = TrySession(options).run();
  Output(reading.output)
      .finish(render::experiments_result(view, source_lookup(reading, "")), reading.format);
  return kSuccess;
}

Command::Action define_try(Arguments& arguments) {
  const auto options = std::make_shared<TryOptions>();
  TryOptions& set = *options;
  set.reading.shows_waiting = true;
  arguments
      .value("--remedy", "KIND[=OBJECT]",
             "Try pad, pool, reuse or huge-pages, in place of the advice",
             [&set](const std::string& text) { set.remedies.push_back(gate::parse_remedy(text)); })
      .repeats = true;
  arguments
      .value("--allocator", "LIBRARY", "Try jemalloc, mimalloc, tcmalloc, or the one at this path",
             [&set](const std::string& name) {
               set.allocators.push_back(gate::allocator_experiment(name));
             })
      .repeats = true;
  arguments.number("--repeat", "Time each this many times (by default 5 to 20, until it is clear)",
                   set.repeat, 1, gate::kMaxRuns);
  set.reading.add_selection_options(arguments);
  set.reading.add_output_options(arguments, false);
  add_work_option(arguments, set.recording);
  add_sampling_options(arguments, set.recording);
  return [options] { return run_try(*options); };
}

const Registration try_command({
    .name = "try",
    .position = 26,
    .summary = "Measure what the advice would gain, without editing or rebuilding the program",
    .examples = {"memprof try -- ./app input.txt",
                 "memprof try --remedy huge-pages=table --allocator jemalloc -- ./app"},
    .define = define_try,
});

}  // namespace
}  // namespace memprof::cli
