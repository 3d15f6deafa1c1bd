#include "gate/baseline.h"

#include <memory>

#include <fmt/format.h>

#include "base/error.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/output.h"
#include "gate/judge.h"
#include "render/wording/gate.h"
#include "render/wording/names.h"
#include "render/wording/numbers.h"

namespace memprof::cli {
namespace {

/// A baseline against which its own runs would not pass leaves most checks open.
void warn_if_thin(gate::Budget budget, const analysis::Survey& survey) {
  budget.limits.clear();
  budget.sharing_place.clear();
  const gate::Verdict verdict = gate::judge(budget, {&survey, &survey});
  if (verdict.outcome == gate::Outcome::kPass) return;
  const gate::Finding& worst =
      *std::ranges::max_element(verdict.findings, {}, &gate::Finding::runs_needed);
  if (has_detail(worst.detail)) {
    warn(fmt::format("checks against this baseline will be inconclusive: {}",
                     render::detail_sentence(worst.detail)));
  } else if (worst.runs_needed != 0) {
    warn(fmt::format("{} is noisy, so checks may be inconclusive; about {} runs would do better",
                     render::subject_text(worst.subject), worst.runs_needed));
  }
}

int run_baseline(const RunOptions& options) {
  options.validate();
  const Reading& reading = options.reading;
  const gate::Budget budget = options.budget();
  const std::vector<query::Keys> groupings = budget.growth_groupings();
  analysis::Survey survey;
  for (const std::string& path : reading.inputs)
    survey.add_run(open_whole(reading, path, options.needs_hardware(budget)), groupings,
                   reading.filter);
  if (reading.inputs.empty()) {
    check_writable(reading.output);
    Runner runner(options, groupings, true, options.needs_hardware(budget));
    while (survey.runs < options.repeat.value_or(RunOptions::kUsualRepeat)) {
      survey.add_run(runner.run(options.recording.command, survey), groupings, reading.filter);
    }
  }
  if (std::ranges::count(survey.tables, 0U, &analysis::SurveyTable::samples) ==
      std::ssize(survey.tables)) {
    fail("there are no samples to keep; give the program more work");
  }
  Output output(reading.output);
  output.write(gate::baseline_json(survey));
  output.finish();
  warn_if_thin(budget, survey);
  say(fmt::format("{} with {} in {}", render::counted(survey.runs, "run"),
                  source_name(survey.source), reading.output));
  return kSuccess;
}

Command::Action define_baseline(Arguments& arguments) {
  const auto options = std::make_shared<RunOptions>();
  arguments.text("-o,--output", "FILE", "Write the baseline to this file", options->reading.output)
      .required = true;
  options->add_options(arguments);
  return [options] { return run_baseline(*options); };
}

const Registration baseline_command({
    .name = "baseline",
    .position = 80,
    .summary = "Keep what several runs cost, in a small file for check",
    .examples = {"memprof baseline -o baseline.json -- ./app input.txt",
                 "memprof baseline -o baseline.json --repeat 20 --budget budget.toml -- ./app",
                 "memprof baseline -o baseline.json -i 1.data -i 2.data -i 3.data"},
    .define = define_baseline,
});

}  // namespace
}  // namespace memprof::cli
