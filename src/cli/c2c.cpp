#include <algorithm>
#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/sources.h"
#include "render/views/advice.h"
#include "render/views/sharing.h"

namespace memprof::cli {
namespace {

struct SharingOptions {
  Reading reading;
  uint32_t line_bytes = 0;
  bool no_source = false;
};

int run_c2c(const SharingOptions& options) {
  constexpr size_t kLinesForPeople = 10;
  const Reading& reading = options.reading;
  const auto profiles =
      reading.open_all(options.no_source ? naming::Detail::kSymbols : naming::Detail::kTypes);
  const size_t top = reading.top_or(reading.for_people() ? kLinesForPeople : 0);
  render::SharingView view = {
      .sharing = analysis::find_sharing(
          profiles, {reading.filter, options.line_bytes, top, !options.no_source}),
      .first_touches = analysis::first_touches(profiles, reading.filter),
      .several_nodes = profiles.front().run().machine.nodes.size() > 1,
      .top = top};
  if (reading.format == render::Format::kJson ||
      (reading.for_people() && (view.several_nodes || view.sharing.remote_samples != 0))) {
    view.localities = analysis::object_localities(profiles, reading.filter);
  }

  render::Result result = render::sharing_result(view);
  if (!view.sharing.lines.empty() && !options.no_source && reading.format != render::Format::kCsv) {
    analysis::Consultation consultation(profiles, reading.filter);
    std::erase_if(consultation.advising.items, [](const analysis::Advice& advice) {
      return !std::holds_alternative<analysis::Contention>(advice.evidence);
    });
    render::add_advice(result.root, consultation, source_lookup(reading, profiles.front().name()));
  }
  Output(reading.output).finish(result, reading.format);
  return kSuccess;
}

Command::Action define_c2c(Arguments& arguments) {
  const auto options = std::make_shared<SharingOptions>();
  options->reading.shows_waiting = true;
  arguments
      .number("--line-size",
              "The bytes in a line, if not the machine's; 128 covers adjacent-line prefetch",
              options->line_bytes, 64, 128)
      .choices = {"64", "128"};
  options->reading.add_top_option(arguments, "this many lines");
  arguments.flag("--no-source",
                 "Leave out source lines and fields, which a perf.data is slow to give",
                 options->no_source);
  options->reading.add_options(arguments);
  return [options] { return run_c2c(*options); };
}

const Registration c2c_command({
    .name = "c2c",
    .position = 60,
    .summary = "Find contended cache lines, tell false sharing from true, and say how to fix it",
    .examples = {"memprof record -- ./app && memprof c2c", "memprof c2c --line-size 128",
                 "memprof c2c -i perf.data --format json"},
    .define = define_c2c,
});

}  // namespace
}  // namespace memprof::cli
