#include "cli/check_runs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/error.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "formats/open.h"
#include "gate/baseline.h"
#include "render/wording/shortfall.h"
#include "system/program.h"

namespace memprof::cli {
namespace {

/// Reads a byte past `limit_bytes`, so that the parser can refuse it. A pipe will do.
std::string read_up_to(const std::string& path, size_t limit_bytes) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_file("open", path);
  std::string bytes(limit_bytes + 1, '\0');
  size_t size = 0;
  while (size < bytes.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), &bytes[size], bytes.size() - size));
    if (count < 0) fail_file("read", path);
    if (count == 0) break;
    size += count;
  }
  bytes.resize(size);
  return bytes;
}

std::vector<query::Shortfall> those_that_matter(std::vector<query::Shortfall> losses,
                                                const Run& run, bool with_hardware) {
  if (with_hardware || !has_time(run.events)) return losses;
  std::erase_if(losses, [](const query::Shortfall& loss) {
    return loss.event != nullptr && is_hardware(loss.event->source);
  });
  return losses;
}

}  // namespace

void RunOptions::add_options(Arguments& arguments) {
  reading.shows_waiting = true;
  arguments.text("--budget", "FILE", "The limits, in TOML", budget_path);
  reading.add_sort_option(arguments, "Judge the growth of rows under these keys, not object");
  arguments.list("-i,--input", "FILE",
                 "A recording of one run, in place of a command; repeat for more", reading.inputs);
  arguments.number("--repeat", "Run the command this many times (default 5)", repeat, 1,
                   gate::kMaxRuns);
  arguments.flag("--no-reference", "Do not measure the runner's memory speed between runs",
                 no_reference);
  reading.add_selection_options(arguments);
  add_work_option(arguments, recording);
  add_sampling_options(arguments, recording);
}

void RunOptions::validate() const {
  if (reading.inputs.empty() == recording.command.empty()) {
    fail_usage("give either a command to run, as in -- ./app, or recordings with -i");
  }
  if (reading.inputs.empty()) return;
  const perf::Request& request = recording.request;
  if (repeat || request.source || request.operation || request.latency_threshold ||
      request.period || request.frequency_hz || request.ring_pages || !request.events.empty() ||
      !recording.heap || recording.probe || !recording.alloc_wrappers.empty() ||
      !recording.work_pattern.empty()) {
    fail_usage(
        "--repeat and the options of record are for a command; with -i, name one file for each "
        "run");
  }
  if (reading.inputs.size() > gate::kMaxRuns)
    fail_usage("give at most {} recordings", gate::kMaxRuns);
}

gate::Budget RunOptions::budget() const {
  gate::Budget budget;
  if (!budget_path.empty())
    budget = gate::parse_budget(read_up_to(budget_path, gate::kMaxBudgetBytes), budget_path);
  if (!reading.keys.empty()) budget.sort = reading.keys;
  return budget;
}

bool RunOptions::needs_hardware(const gate::Budget& budget) const {
  return budget.needs_hardware() || reading.filter.minimum_weight ||
         std::ranges::any_of(reading.filter.conditions, &query::Key::is_for_hardware,
                             &query::Condition::key);
}

analysis::Survey read_baseline(const std::string& path) {
  return gate::parse_baseline(read_up_to(path, gate::kMaxBaselineBytes), path);
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code ignored;
  if (std::filesystem::equivalent(input, output, ignored)) {
    fail_usage("{} is both an input and an output; write to another file", input);
  }
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  // To open and close a pipe would end its reader.
  if (!std::filesystem::is_fifo(path, ignored)) const Output unfinished(path);
}

profile::Profile open_whole(const Reading& reading, const std::string& path, bool with_hardware) {
  profile::Profile profile = reading.open(path, naming::Detail::kTypes);
  if (!profile.metadata().warnings.empty() ||
      !those_that_matter(query::shortfalls(profile.recording()), profile.run(), with_hardware)
           .empty()) {
    fail("{} lacks too much to be judged; record it again", profile.name());
  }
  return profile;
}

Runner::Runner(const RunOptions& options, std::span<const query::Keys> groupings,
               bool with_reference, bool with_hardware)
    : options_(options), with_hardware_(with_hardware) {
  const auto consider = [this](const query::Key* key) {
    needs_callers_ |= key->needs == query::Key::Needs::kCallers;
  };
  for (const query::Keys& keys : groupings) std::ranges::for_each(keys, consider);
  std::ranges::for_each(options.reading.filter.conditions, consider, &query::Condition::key);
  if (with_reference && !options.no_reference) reference_.emplace();
}

profile::Profile Runner::run(const std::vector<std::string>& command, analysis::Survey& survey) {
  constexpr int kAttempts = 3;
  record::Options recording = options_.recording;
  recording.command = command;
  recording.request.callers = needs_callers_;
  survey.name = fmt::format("{}", fmt::join(command, " "));
  if (reference_ && !last_reference_ns_) last_reference_ns_ = reference_->load_ns();
  for (int attempt = 1;; ++attempt) {
    const record::Summary summary = reruns_.record(recording);
    if (const int number = system::late_signal(); number != 0 && summary.exit_status == 0)
      fail("stopped by signal {} after run {}; nothing was judged", number, survey.runs + 1);
    if (summary.exit_status != 0) {
      fail("{} ended with status {} in run {}; only a program that succeeds can be judged",
           survey.name, summary.exit_status, survey.runs + 1);
    }
    require_work(recording, summary.run);
    const auto losses = those_that_matter(query::shortfalls(summary.run, summary.samples_by_event),
                                          summary.run, with_hardware_);
    if (losses.empty()) break;
    const std::string loss = render::shortfall_warning(losses.front());
    if (attempt == kAttempts)
      fail("{} runs in a row lost too much to be judged: {}", kAttempts, loss);
    warn(fmt::format("running again, because {}", loss));
  }
  if (reference_) {
    const double now_ns = reference_->load_ns();
    survey.reference_ns.push_back((*std::exchange(last_reference_ns_, now_ns) + now_ns) / 2);
  }
  return options_.reading.resolve(formats::open_recording(reruns_.recording_path()), survey.name,
                                  naming::Detail::kTypes);
}

}  // namespace memprof::cli
