#include "render/views/diff.h"

#include <array>
#include <memory>

#include "analysis/compare/kinship.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/output.h"
#include "formats/open.h"
#include "render/page/html_diff.h"
#include "render/wording/notes.h"

namespace memprof::cli {
namespace {

struct DiffOptions {
  Reading reading;
  std::string base_path;
  std::string new_path;
};

/// Also true of a damaged or empty one, so that the error tells what is wrong with it.
bool is_baseline(const std::string& path) {
  std::array<char, 16> start = {};
  const Fd file = open_regular_file(path);
  const std::string_view text(start.data(), file ? read_at(file.get(), 0, start, path) : 0);
  if (formats::is_recording(text)) return false;
  return path.ends_with(".json") || text.find('{') != std::string_view::npos ||
         (!text.empty() && trim(text).empty());
}

analysis::Survey read_side(const Reading& reading, const std::string& path) {
  refuse_to_overwrite(path, reading.output);
  if (is_baseline(path)) return read_baseline(path);
  const profile::Profile profile = reading.open(path, detail_of(reading.keys));
  analysis::Survey survey = {.name = profile.name()};
  survey.add_run(profile, analysis::with_kinship_groupings(reading.keys), reading.filter);
  return survey;
}

int run_diff(const DiffOptions& options) {
  constexpr size_t kTerminalChanges = 20;
  if (options.base_path == "-" && options.new_path == "-") {
    fail_usage("standard input holds only one recording; name a file for the other");
  }
  const Reading& reading = options.reading;
  reading.refuse_page_on_terminal();
  const analysis::Survey before = read_side(reading, options.base_path);
  const analysis::Comparison comparison =
      compare(before, read_side(reading, options.new_path), reading.keys);
  Output output(reading.output);
  // On a terminal, the result's own warnings are seen.
  if (!reading.for_people() || !output.is_terminal()) {
    std::ranges::for_each(render::warning_sentences(comparison), warn);
  }
  if (reading.as_page) {
    output.write(render::diff_html(comparison));
    output.finish();
  } else {
    output.finish(render::diff_result(comparison, reading.limits_for(output, kTerminalChanges)),
                  reading.format);
  }
  return kSuccess;
}

Command::Action define_diff(Arguments& arguments) {
  const auto options = std::make_shared<DiffOptions>();
  arguments.text("BASE", "FILE", "The recording or baseline from before", options->base_path)
      .required = true;
  arguments.text("NEW", "FILE", "The one from after", options->new_path).required = true;
  options->reading.shows_waiting = true;
  options->reading.keys = query::parse_keys("object");
  options->reading.add_sort_option(arguments, "Compare under these keys, not object");
  options->reading.add_top_option(arguments, "the rows that changed most");
  options->reading.add_percent_limit_option(
      arguments, "Leave out the rows under this percentage on both sides");
  options->reading.add_selection_options(arguments);
  options->reading.add_output_options(arguments, true);
  return [options] { return run_diff(*options); };
}

const Registration diff_command({
    .name = "diff",
    .position = 70,
    .summary = "Show what each object cost before and after a change",
    .examples = {"memprof diff memprof.data.old memprof.data",
                 "memprof diff before.data after.data --sort object,field --top 10",
                 "memprof diff main.json branch.json --format markdown"},
    .define = define_diff,
    .details = describe_keys,
});

}  // namespace
}  // namespace memprof::cli
