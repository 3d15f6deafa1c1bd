#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/doctor_self_test.h"
#include "cli/doctor_workload.h"
#include "cli/output.h"
#include "record/diagnosis.h"
#include "render/wording/numbers.h"
#include "render/wording/table_header.h"
#include "system/calibration.h"
#include "system/machine.h"
#include "system/settings.h"

namespace memprof::cli {
namespace {

using render::Ink;

struct DoctorOptions {
  bool self_test = false;
  bool run_workload = false;
  std::optional<Source> source;
  std::string input;
  std::string summary_path;
};

std::string doctor_line(std::string_view subject, std::string_view text) {
  return fmt::format("{:<13}{}\n", subject, text);
}

std::string describe_machine(const perf::Kernel& kernel) {
  const Machine machine = system::read_machine(kernel.sysfs_root());
  std::string text = doctor_line(
      "CPU",
      fmt::format("{}, {}, {}",
                  machine.cpu_model.empty() ? machine.architecture : printable(machine.cpu_model),
                  render::counted(machine.cpu_count, "CPU"),
                  render::counted(std::max<size_t>(machine.nodes.size(), 1), "NUMA node")));
  const auto paranoid = system::read_sysctl(kernel.sysctl_root(), "perf_event_paranoid");
  text += doctor_line(
      "Kernel", fmt::format("Linux {}{}", printable(machine.kernel),
                            paranoid ? fmt::format(", perf_event_paranoid {}", *paranoid) : ""));
  const LevelLatencies levels = system::calibrate_latencies();
  if (levels.l1_ns == 0) return text;
  return text +
         doctor_line(
             "A load takes",
             fmt::format("{:.1f} ns from L1, {:.1f} from L2, {:.0f} from L3, {:.0f} from memory",
                         levels.l1_ns, levels.l2_ns, levels.l3_ns, levels.memory_ns));
}

std::string describe_findings(const std::vector<record::Diagnosis>& findings,
                              const render::TextStyle& style) {
  std::string text = "\n";
  for (const record::Diagnosis& finding : findings) {
    const std::string verdict =
        finding.works ? style.paint("yes", Ink::kGreen) : style.paint("no ", Ink::kYellow);
    text += doctor_line(finding.subject, verdict + "  " + printable(finding.lines[0]));
    for (size_t i = 1; i < finding.lines.size(); ++i) {
      text += doctor_line("", "     " + printable(finding.lines[i]));
    }
  }
  return text;
}

std::string describe_self_test(const SelfTest& test, const render::TextStyle& style) {
  constexpr auto kOutcomes = std::to_array<std::pair<std::string_view, Ink>>(
      {{"ok ", Ink::kGreen}, {"BAD", Ink::kRed}, {"n/a", Ink::kYellow}});
  std::string text = "\n";
  for (const SelfCheck& check : test.checks) {
    const auto [word, ink] = kOutcomes.at(static_cast<size_t>(check.outcome));
    text += doctor_line(check.subject, style.paint(word, ink) + "  " + printable(check.evidence));
  }
  if (test.run.losses() != Losses())
    text += doctor_line("Samples", render::describe_losses(test.run.losses()));
  for (const std::string& note : test.run.notes) text += doctor_line("Note", printable(note));
  const auto count = [&](SelfCheck::Outcome outcome) {
    return std::ranges::count(test.checks, outcome, &SelfCheck::outcome);
  };
  using enum SelfCheck::Outcome;
  return text + fmt::format("\nSelf-test {} with {}: {} right, {} wrong, {} not tested.\n",
                            count(kFailed) == 0 ? "passed" : "FAILED",
                            source_name(test.run.source()), count(kPassed), count(kFailed),
                            count(kUntested));
}

int run_doctor(const DoctorOptions& options) {
  if (options.run_workload) {
    run_self_test_workload();
    return kSuccess;
  }
  if (!options.self_test &&
      (options.source || !options.input.empty() || !options.summary_path.empty())) {
    fail_usage("{} is for --self-test; add that",
               options.source ? "--source" : (options.input.empty() ? "-o" : "-i"));
  }
  if (options.source && !options.input.empty())
    fail_usage("a recording has its source already; drop --source or -i");
  refuse_to_overwrite(options.input, options.summary_path);
  perf::Kernel& kernel = perf::real_kernel();
  Output output(options.summary_path);
  const std::vector<record::Diagnosis> sources = record::diagnose_sources(kernel);
  if (options.self_test) output.write(doctor_line("memprof", MEMPROF_VERSION));
  output.write(describe_machine(kernel));
  output.write(describe_findings(sources, output.style()));
  output.write(describe_findings(record::diagnose_features(kernel), output.style()));
  const auto best = std::ranges::find_if(sources, &record::Diagnosis::works);
  bool healthy = best != sources.end();
  output.write(healthy ? fmt::format("\nmemprof record will use {}.\n", best->subject)
                       : "\nNo source works here.\n");
  if (options.self_test) {
    const SelfTest test =
        options.input.empty() ? run_self_test(options.source) : judge_self_test(options.input);
    healthy =
        std::ranges::count(test.checks, SelfCheck::Outcome::kFailed, &SelfCheck::outcome) == 0;
    output.write(describe_self_test(test, output.style()));
    if (!options.summary_path.empty()) {
      output.write("\n" + test.attributes);
      say(fmt::format("the self-test {}; its summary is in {}", healthy ? "passed" : "FAILED",
                      options.summary_path));
    } else if (!healthy) {
      output.write("For a summary to attach to a bug report, add -o FILE.\n");
    }
  }
  output.finish();
  return healthy ? kSuccess : kFailure;
}

Command::Action define_doctor(Arguments& arguments) {
  const auto options = std::make_shared<DoctorOptions>();
  arguments.flag("--self-test", "Record a built-in workload and check the answers",
                 options->self_test);
  arguments
      .value("--source", "SOURCE", "Test this source, not the best one",
             [options](const std::string& name) { options->source = parse_source(name); })
      .choices = {"pebs", "ibs", "spe", "timer", "signal", "faults"};
  arguments.text("-o,--output", "FILE", "Write its summary, for a bug report, to this file",
                 options->summary_path);
  arguments.text("-i,--input", "FILE", "Check this recording of the workload, and make none",
                 options->input);
  arguments.flag(kWorkloadOption, "Only run that workload, to record it yourself",
                 options->run_workload);
  return [options] { return run_doctor(*options); };
}

const Registration doctor_command({
    .name = "doctor",
    .position = 110,
    .summary = "Say what this machine can sample, and what would unlock more",
    .examples = {"memprof doctor", "memprof doctor --self-test -o summary.txt"},
    .define = define_doctor,
});

}  // namespace
}  // namespace memprof::cli
