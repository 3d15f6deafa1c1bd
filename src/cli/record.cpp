#include <algorithm>
#include <memory>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "record/session.h"
#include "render/wording/empty_cause.h"
#include "render/wording/numbers.h"
#include "render/wording/shortfall.h"
#include "render/wording/table_header.h"

namespace memprof::cli {
namespace {

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, plain)) return word;
  std::string quoted = "'";
  for (const char letter : word)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string describe_source(const record::Summary& summary) {
  const std::string_view name = source_name(summary.run.source());
  return summary.reason.empty() ? std::string(name) : fmt::format("{} ({})", name, summary.reason);
}

int run_record(record::Options& options) {
  if (options.dry_run && options.command.empty() && options.pids.empty() &&
      options.cgroups.empty() && !options.all_cpus) {
    options.command = {"true"};
  }
  check_targets(options, "memprof record -- ./app");
  if (options.descendants && options.pids.empty())
    fail_usage("--descendants goes with -p; a command's own are always sampled");
  if (options.output == "-") fail_usage("standard output is the program's own; give -o a file");
  options.tell = say;
  const record::Summary summary = record::record(perf::real_kernel(), options);
  if (options.dry_run) {
    Output output("");
    output.write(fmt::format("source: {}\n{}", describe_source(summary), summary.plan));
    for (const std::string& note : summary.run.notes)
      output.write("note: " + printable(note) + "\n");
    output.finish();
    return kSuccess;
  }
  for (const auto& shortfall : query::shortfalls(summary.run, summary.samples_by_event)) {
    warn(render::shortfall_warning(shortfall));
  }
  if (summary.run.why_empty > EmptyCause::kTooShort) {
    warn(fmt::format("no samples: {}", render::describe_empty_cause(summary.run.why_empty)));
  }
  const bool usual = options.output == record::Options().output;
  say(fmt::format("{}: {}, {}, {} in {}; next: memprof report{}", describe_source(summary),
                  render::counted(summary.samples, "sample"),
                  render::describe_losses(summary.run.losses()), format_bytes(summary.file_bytes),
                  options.output, usual ? "" : " -i " + shell_word(options.output)));
  return summary.exit_status;
}

Command::Action define_record(Arguments& arguments) {
  const auto options = std::make_shared<record::Options>();
  arguments.text("-o,--output", "FILE", "Write to this file, not memprof.data", options->output);
  add_sampling_options(arguments, *options);
  add_work_option(arguments, *options);
  add_target_options(arguments, *options);
  arguments.flag("--skid", "Keep the IP at which each interrupt arrived", options->request.skid);
  arguments.flag("--phys-data", "Keep physical addresses", options->request.phys_addresses);
  arguments.value("-D,--delay", "TIME", "Start sampling after this long (a bare number is ms)",
                  [options](const std::string& text) {
                    options->delay_ns = parse_duration_ns(text, kMillisecondNs);
                  });
  arguments.value("--duration", "TIME", "Stop sampling after this long (a bare number is s)",
                  [options](const std::string& text) {
                    options->duration_ns = parse_duration_ns(text, kSecondNs);
                  });
  arguments.flag("--dry-run", "Show what would be opened, and run nothing", options->dry_run);
  return [options] { return run_record(*options); };
}

const Registration record_command({
    .name = "record",
    .position = 10,
    .summary = "Sample a program's memory accesses into memprof.data",
    .examples = {"memprof record -- ./app input.txt",
                 "memprof record -p 4242 --descendants --duration 10",
                 "memprof record --ldlat 100 -t load -o slow.data -- ./app",
                 "memprof record --source faults -- ./app"},
    .define = define_record,
    .failure_status = kRecorderFailure,
});

}  // namespace
}  // namespace memprof::cli
