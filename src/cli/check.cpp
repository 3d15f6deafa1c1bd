#include <wordexp.h>

#include <algorithm>
#include <memory>

#include <fmt/format.h>

#include "base/error.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/output.h"
#include "gate/baseline.h"
#include "gate/judge.h"
#include "render/export/junit.h"
#include "render/page/html_diff.h"
#include "render/views/verdict.h"
#include "render/wording/finding.h"
#include "render/wording/numbers.h"

namespace memprof::cli {
namespace {

struct CheckOptions {
  RunOptions runs;
  std::string baseline_path;
  std::vector<std::string> old_command;
  std::optional<size_t> max_repeat;
  std::string junit_path;

  size_t least_runs() const {
    return runs.repeat.value_or(std::min(RunOptions::kUsualRepeat, max_repeat.value_or(SIZE_MAX)));
  }
  size_t most_runs() const {
    return max_repeat.value_or(std::min(4 * least_runs(), gate::kMaxRuns));
  }
};

/// Splits as a shell would, but starts none: it would be profiled on one side only.
std::vector<std::string> split_command(const std::string& text) {
  wordexp_t found = {};
  std::vector<std::string> words;
  if (::wordexp(text.c_str(), &found, WRDE_NOCMD) == 0) {
    words.assign(found.we_wordv, found.we_wordv + found.we_wordc);
    ::wordfree(&found);
  }
  if (words.empty()) {
    fail_usage(
        "'{}' is not one plain command; for pipes or redirections, run both builds with sh -c",
        text);
  }
  return words;
}

void validate_check(const CheckOptions& options) {
  const RunOptions& runs = options.runs;
  runs.validate();
  runs.reading.refuse_page_on_terminal();
  const bool against = !options.old_command.empty();
  if (against && !options.baseline_path.empty())
    fail_usage("--baseline and --against conflict; give one of them");
  if ((against || options.max_repeat) && runs.recording.command.empty()) {
    fail_usage(
        "--against and --max-repeat need a command to run; give one after --, in place of -i");
  }
  if (options.most_runs() < options.least_runs())
    fail_usage("--max-repeat is less than --repeat; raise it");
  std::vector<std::string> inputs = runs.reading.inputs;
  inputs.insert(inputs.end(), {options.baseline_path, runs.budget_path});
  for (const std::string& output : {runs.reading.output, options.junit_path}) {
    for (const std::string& input : inputs) refuse_to_overwrite(input, output);
    check_writable(output);
  }
}

class Check {
 public:
  explicit Check(const CheckOptions& options)
      : options_(options), budget_(options.runs.budget()), groupings_(budget_.groupings()) {
    evidence_ = {.after = &after_, .paired = !options.old_command.empty()};
    if (!options.baseline_path.empty()) before_ = read_baseline(options.baseline_path);
    if (before_.runs != 0 || evidence_.paired) evidence_.before = &before_;
    if (evidence_.before == nullptr && budget_.limits.empty() && budget_.sharing_place.empty()) {
      fail_usage(
          "there is nothing to judge by; give --baseline, --against, or a --budget with limits");
    }
  }

  gate::Verdict of_recordings() {
    const Reading& reading = options_.runs.reading;
    after_.name = fmt::format("{}", fmt::join(reading.inputs, ", "));
    for (const std::string& path : reading.inputs)
      add_new_run(open_whole(reading, path, needs_hardware()));
    return judge(budget_, evidence_);
  }

  gate::Verdict of_command() {
    Runner runner(options_.runs, groupings_, !before_.reference_ns.empty(), needs_hardware());
    evidence_.sequential = options_.most_runs() > options_.least_runs();
    while (true) {
      // Old, new, new, old: a steady drift then favours neither.
      const bool old_first = after_.runs % 2 == 0;
      if (old_first) run_old_build(runner);
      add_new_run(runner.run(options_.runs.recording.command, after_));
      if (!old_first) run_old_build(runner);
      // A baseline that cannot be compared is an error, and the first run shows it.
      if (after_.runs != 1 && after_.runs < options_.least_runs()) continue;
      gate::Verdict verdict = judge(budget_, evidence_);
      if (after_.runs < options_.least_runs()) continue;
      if (!is_worth_more_runs(verdict) || after_.runs == options_.most_runs()) return verdict;
      if (after_.runs == options_.least_runs()) {
        say(fmt::format("the verdict is open after {}; going on, to {} at most",
                        render::counted(after_.runs, "run"), options_.most_runs()));
      }
    }
  }

  void explain(gate::Verdict& verdict) const {
    gate::explain(verdict, *last_run_, options_.runs.reading.filter);
  }

 private:
  bool needs_hardware() const {
    const bool baseline_lacks_time =
        before_.runs != 0 &&
        std::ranges::count(before_.tables, "ns", &analysis::SurveyTable::unit) == 0;
    return baseline_lacks_time || options_.runs.needs_hardware(budget_);
  }

  void add_new_run(profile::Profile run) {
    const profile::Profile& profile = last_run_.emplace(std::move(run));
    const query::Filter& filter = options_.runs.reading.filter;
    after_.add_run(profile, groupings_, filter);
    if (!budget_.sharing_place.empty())
      evidence_.sharing.push_back(analysis::find_sharing({&profile, 1}, {filter}));
  }

  void run_old_build(Runner& runner) {
    if (!evidence_.paired) return;
    before_.add_run(runner.run(options_.old_command, before_), groupings_,
                    options_.runs.reading.filter);
  }

  const CheckOptions& options_;
  gate::Budget budget_;
  std::vector<query::Keys> groupings_;
  analysis::Survey before_;
  analysis::Survey after_;
  gate::Evidence evidence_;
  std::optional<profile::Profile> last_run_;
};

void write_verdict(const Reading& reading, const gate::Verdict& verdict) {
  Output output(reading.output);
  if (!reading.as_page) return output.finish(render::verdict_result(verdict), reading.format);
  output.write(render::verdict_html(verdict));
  output.finish();
}

int run_check(const CheckOptions& options) {
  validate_check(options);
  const Reading& reading = options.runs.reading;
  Check check(options);
  gate::Verdict verdict = reading.inputs.empty() ? check.of_command() : check.of_recordings();
  check.explain(verdict);
  write_verdict(reading, verdict);
  // A job's log should say why it failed, wherever the report went.
  if (!reading.output.empty() && reading.output != "-") say(render::verdict_headline(verdict));
  if (!options.junit_path.empty()) {
    Output junit(options.junit_path);
    junit.write(render::verdict_junit(verdict));
    junit.finish();
  }
  if (verdict.outcome == gate::Outcome::kPass) return kSuccess;
  return verdict.outcome == gate::Outcome::kFail ? kRegression : kInconclusive;
}

Command::Action define_check(Arguments& arguments) {
  const auto options = std::make_shared<CheckOptions>();
  arguments.text("--baseline", "FILE", "Compare with this file from memprof baseline",
                 options->baseline_path);
  arguments.value(
      "--against", "COMMAND", "Compare with the old build, running the two by turns",
      [options](const std::string& text) { options->old_command = split_command(text); });
  arguments.number("--max-repeat",
                   "Go on to this many runs while the verdict is open (default 4 x --repeat)",
                   options->max_repeat, 1, gate::kMaxRuns);
  arguments.text("--junit", "FILE", "Write a JUnit report too", options->junit_path);
  options->runs.reading.add_output_options(arguments, true);
  options->runs.add_options(arguments);
  return [options] { return run_check(*options); };
}

std::string describe_statuses() {
  return "Exit status:\n  0  Within the budget\n  1  An error, such as a program that fails\n"
         "  2  A mistake in the options\n  3  A regression\n  4  Too little evidence to judge\n";
}

const Registration check_command({
    .name = "check",
    .position = 90,
    .summary = "Fail if some data costs more than it did, or than a budget allows",
    .examples = {"memprof check --against 'old/app input.txt' -- new/app input.txt",
                 "memprof check --baseline baseline.json --junit memprof.xml -- ./app",
                 "memprof check --budget budget.toml --format markdown -i memprof.data"},
    .define = define_check,
    .details = describe_statuses,
});

}  // namespace
}  // namespace memprof::cli
