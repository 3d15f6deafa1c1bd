#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>

#include <fmt/format.h>

#include "analysis/waiting/judge.h"
#include "base/clock.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "cli/sources.h"
#include "record/kept_output.h"
#include "record/session.h"
#include "record/stream/live_sink.h"
#include "render/views/report.h"
#include "terminal/explorer.h"
#include "terminal/screen.h"

namespace memprof::cli {
namespace {

/// A thousand samples a second fill a screen, and cost the machine little.
constexpr uint64_t kLiveFrequencyHz = 1000;

struct TopOptions {
  Reading reading;
  record::Options recording = {.descendants = true};
  uint64_t window_ns = 5 * kSecondNs;
};

terminal::Profiles judged_window(const record::LiveSink& sink) {
  const auto profiles = std::make_shared<std::vector<profile::Profile>>();
  analysis::judge_waiting(
      profiles->emplace_back(sink.window(), "the live view", naming::Detail::kCode));
  return profiles;
}

std::string top_title(const TopOptions& options) {
  const record::Options& recording = options.recording;
  const std::string target =
      !recording.cgroups.empty()  ? fmt::format("cgroup {}", fmt::join(recording.cgroups, ","))
      : !recording.pids.empty()   ? fmt::format("process {}", fmt::join(recording.pids, ","))
      : recording.command.empty() ? "the whole system"
                                  : fmt::format("{}", fmt::join(recording.command, " "));
  return fmt::format("memprof top: the last {:g} s of {}",
                     static_cast<double>(options.window_ns) / kSecondNs, target);
}

/// What stays on the terminal when the program has ended before its user left.
void show_last_report(const Reading& reading, const record::LiveSink& sink) {
  const terminal::Profiles profiles = judged_window(sink);
  const query::Report report = query::build_report(*profiles, {.keys = query::overview_keys(),
                                                               .filter = reading.filter,
                                                               .with_waiting = true,
                                                               .ranks_by_waiting = true});
  Output("").finish(render::report_result(report, {render::ReportShape::Kind::kOverview}),
                    render::Format::kText);
}

int run_top(const std::shared_ptr<TopOptions>& options) {
  record::Options& recording = options->recording;
  check_targets(recording, "memprof top -- ./app, or a process, as in: memprof top -p 4242");
  terminal::require_terminal();
  if (!recording.request.period && !recording.request.frequency_hz &&
      recording.request.source != Source::kFaults)
    recording.request.frequency_hz = kLiveFrequencyHz;
  const record::KeptOutput kept_output;
  const Fd no_input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  recording.streams =
      kept_output.streams(::isatty(STDIN_FILENO) != 0 ? no_input.get() : STDIN_FILENO);

  const auto sink = std::make_shared<record::LiveSink>(options->window_ns);
  const terminal::Subject subject = {
      .title = top_title(*options),
      .first_question = {.keys = options->reading.keys, .filter = options->reading.filter},
      .profiles = [sink] { return judged_window(*sink); },
      .source = source_lookup(options->reading, ""),
      .is_live = true,
      .save = [sink](const std::string& path) { sink->save(path); }};
  std::atomic<bool> has_left = false;
  std::exception_ptr failure;
  record::Summary summary;
  {
    std::jthread viewer;
    const auto view = [&](const std::stop_token& stop) {
      try {
        terminal::explore(subject, [&] { return stop.stop_requested(); });
      } catch (...) {
        failure = std::current_exception();
      }
      has_left = !stop.stop_requested();
    };
    summary = record::watch(perf::real_kernel(), recording,
                            {*sink, [&] { viewer = std::jthread(view); },
                             [&] { return has_left.load(); }, [&] { viewer = std::jthread(); }});
  }
  kept_output.pass_on();
  if (failure) std::rethrow_exception(failure);
  if (has_left) return kSuccess;
  show_last_report(options->reading, *sink);
  return summary.exit_status;
}

Command::Action define_top(Arguments& arguments) {
  const auto options = std::make_shared<TopOptions>();
  add_target_options(arguments, options->recording);
  arguments.flag("--no-descendants",
                 "Leave out the processes that those of -p have already started",
                 [options] { options->recording.descendants = false; });
  arguments.value("--window", "TIME", "Show the samples of this long (5s; a bare number is s)",
                  [options](const std::string& text) {
                    options->window_ns = parse_duration_ns(text, kSecondNs);
                    if (options->window_ns < kSecondNs)
                      fail_usage("{} is too short; give at least 1s", text);
                  });
  options->reading.add_sort_option(arguments,
                                   "Nest the rows by these keys, with commas between them");
  options->reading.add_selection_options(arguments);
  options->reading.add_source_option(arguments);
  add_sampling_options(arguments, options->recording);
  return [options] { return run_top(options); };
}

const Registration top_command({
    .name = "top",
    .position = 22,
    .summary = "Watch a running program's memory accesses in the terminal",
    .examples = {"memprof top -p 4242", "memprof top --cgroup system.slice/redis.service",
                 "memprof top -- ./app input.txt"},
    .define = define_top,
    .failure_status = kRecorderFailure,
});

}  // namespace
}  // namespace memprof::cli
