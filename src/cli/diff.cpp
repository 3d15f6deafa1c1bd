#include "render/views/diff.h"

#include <array>
#include <memory>

#include "base/error.h"
#include "cli/check_runs.h"
#include "cli/command.h"
#include "cli/output.h"
#include "render/page/html_diff.h"

namespace memprof::cli {
namespace {

struct DiffOptions {
  Reading reading;
  std::string base_path;
  std::string new_path;
  query::Keys keys = query::parse_keys("object");
  query::Limits limits;
};

bool holds_json(const std::string& path) {
  std::array<char, 16> start = {};
  const Fd file = open_regular_file(path);
  const std::string_view text(start.data(), file ? read_at(file.get(), 0, start, path) : 0);
  const size_t first = text.find_first_not_of("\xef\xbb\xbf \t\r\n");
  return first != std::string_view::npos && text[first] == '{';
}

analysis::Survey read_side(const DiffOptions& options, const std::string& path) {
  refuse_to_overwrite(path, options.reading.output);
  if (holds_json(path)) return read_baseline(path);
  const profile::Profile profile = options.reading.open(path, detail_of(options.keys));
  analysis::Survey survey = {.name = profile.name()};
  survey.add_run(profile, {&options.keys, 1}, options.reading.filter);
  return survey;
}

int run_diff(const DiffOptions& options) {
  constexpr size_t kTerminalChanges = 20;
  if (options.base_path == "-" && options.new_path == "-") {
    fail_usage("standard input holds only one recording; name a file for the other");
  }
  refuse_page_on_terminal(options.reading);
  const analysis::Survey before = read_side(options, options.base_path);
  const analysis::Comparison comparison =
      compare(before, read_side(options, options.new_path), options.keys);
  const render::Format format = options.reading.format;
  const bool for_people = format == render::Format::kText || format == render::Format::kMarkdown;
  Output output(options.reading.output);
  // On a terminal, the result's own warnings are seen.
  if (!for_people || !output.is_terminal()) std::ranges::for_each(comparison.warnings, warn);
  query::Limits limits = options.limits;
  if (for_people && output.is_terminal() && !limits.top && limits.least_share == 0)
    limits.top = kTerminalChanges;
  if (limits.top == 0U) limits.top.reset();
  if (format == render::Format::kJson) {
    output.write(render::diff_json(comparison, limits) + "\n");
  } else if (format == render::Format::kHtml) {
    output.write(render::diff_html(comparison));
  } else if (format == render::Format::kCsv) {
    output.write(render::diff_csv(comparison, limits));
  } else if (format == render::Format::kMarkdown) {
    output.write(render::diff_markdown(comparison, limits));
  } else {
    output.write(render::diff_text(comparison, limits, output.style()));
  }
  output.finish();
  return kSuccess;
}

Command::Action define_diff(Arguments& arguments) {
  const auto options = std::make_shared<DiffOptions>();
  arguments.text("BASE", "FILE", "The recording or baseline from before", options->base_path)
      .required = true;
  arguments.text("NEW", "FILE", "The one from after", options->new_path).required = true;
  arguments.value("-s,--sort", "KEYS", "Compare under these keys, not object",
                  [options](const std::string& list) { options->keys = query::parse_keys(list); });
  arguments.number("--top", "Show the rows that changed most; 0 shows all", options->limits.top, 0,
                   UINT32_MAX);
  arguments.value(
      "--percent-limit", "P", "Leave out the rows under this percentage on both sides",
      [options](const std::string& text) { options->limits.least_share = parse_percent(text); });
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
