#include "render/views/report.h"

#include <cstdlib>
#include <memory>

#include <fmt/format.h>

#include "analysis/waiting/judge.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/sources.h"
#include "render/page/html_report.h"
#include "system/signal_inbox.h"
#include "terminal/explorer.h"
#include "terminal/screen.h"

namespace memprof::cli {
namespace {

struct ReportOptions {
  Reading reading;
  bool hierarchy = false;
  bool callers = false;
  bool perf_weights = false;
  bool in_terminal = false;
};

int write_report_page(const ReportOptions& options) {
  const Reading& reading = options.reading;
  if (!reading.keys.empty() || options.perf_weights || options.hierarchy || reading.limits.top ||
      reading.limits.least_share != 0) {
    fail_usage(
        "the page ranks and nests its own rows; with --format html, leave out --sort, "
        "--top, --percent-limit, --hierarchy and --perf-weights");
  }
  reading.refuse_page_on_terminal();
  const auto profiles = reading.open_all(naming::Detail::kCode);
  const analysis::Picture picture = analysis::build_picture(profiles, reading.filter);
  const analysis::Sharing sharing =
      analysis::find_sharing(profiles, {.filter = reading.filter,
                                        .slices = analysis::kTimeSlices,
                                        .duration_ns = picture.duration_ns});
  Output output(reading.output);
  output.write(render::report_html(profiles, picture, sharing,
                                   analysis::Consultation(profiles, reading.filter),
                                   source_lookup(reading, profiles.front().name())));
  output.finish();
  return kSuccess;
}

int explore_report(const ReportOptions& options) {
  Reading reading = options.reading;
  if (reading.as_page || reading.format != render::Format::kText || !reading.output.empty() ||
      options.perf_weights || reading.limits.top || reading.limits.least_share != 0) {
    fail_usage(
        "--tui shows all the rows on the terminal; leave out --format, -o, --top, --percent-limit "
        "and --perf-weights");
  }
  terminal::require_terminal();
  // Judging takes long, so it is left until the screen is up.
  reading.shows_waiting = false;
  if (reading.inputs.empty()) reading.inputs = {"memprof.data"};
  const auto profiles = std::make_shared<std::vector<profile::Profile>>();
  for (const std::string& path : reading.inputs)
    reading.filter.check(profiles->emplace_back(reading.open(path, naming::Detail::kCode)));
  const auto judged = [profiles] {
    std::ranges::for_each(*profiles, analysis::judge_waiting);
    return profiles;
  };
  const system::SignalInbox signals;
  terminal::explore({.title = fmt::format("memprof report: {}", fmt::join(reading.inputs, ", ")),
                     .first_question = {.keys = reading.keys, .filter = reading.filter},
                     .profiles = judged,
                     .unjudged = profiles,
                     .source = source_lookup(reading, profiles->front().name())},
                    [&] { return signals.stop_requested(); });
  // The worker may be in the middle of an answer that nobody wants.
  std::quick_exit(kSuccess);
}

int run_report(const ReportOptions& options) {
  using enum render::ReportShape::Kind;
  constexpr size_t kTerminalRows = 20;
  constexpr double kLeastShareWithCallers = 0.005;
  const Reading& reading = options.reading;
  if (options.in_terminal) return explore_report(options);
  if (reading.as_page) return write_report_page(options);

  query::Query query = {reading.keys, reading.filter, options.perf_weights};
  auto kind = options.hierarchy && reading.format != render::Format::kCsv ? kNested : kFlat;
  if (query.keys.empty()) {
    query.keys = reading.for_people() ? query::overview_keys() : query::parse_keys("object");
    if (options.callers) query.keys.resize(1);
    if (reading.for_people() && !options.callers) kind = kOverview;
  }
  if (options.callers && reading.format == render::Format::kCsv) {
    fail_usage("CSV cannot hold a tree; leave out -g, and add the key under to --sort");
  }
  const auto profiles = reading.open_all(std::max(
      query.detail(), options.callers ? naming::Detail::kLines : naming::Detail::kSegments));
  if (options.callers && !query::has_call_paths(profiles)) {
    fail("-g needs call paths, and {} has none; record with -g", profiles.front().name());
  }
  const bool of_time = std::ranges::any_of(
      profiles, [](const profile::Profile& profile) { return has_time(profile.run().events); });
  // People see no waiting in the long tables of hardware samples, which are the faster without it.
  query.with_waiting = of_time || kind == kOverview || !reading.for_people();
  query.ranks_by_waiting = kind == kOverview;
  const query::Report report = build_report(profiles, query);
  render::Explanation explanation;
  if (of_time && (kind == kOverview || reading.format == render::Format::kJson)) {
    std::vector<analysis::DataUse> uses;
    const bool by_variable = query.keys.front()->name == "variable";
    if (by_variable || query.keys.front()->name == "object")
      uses = analysis::gather_data_uses(profiles, query.filter);
    explanation.uses = analysis::object_uses(
        uses, by_variable ? &analysis::DataUse::variable : &analysis::DataUse::object);
    if (kind == kOverview) {
      explanation.functions =
          query::build_report(profiles, {query::parse_keys("own_sym"), query.filter});
      explanation.advising = analysis::advise(profiles, report, uses);
    }
  }

  std::vector<analysis::CallerTrees> callers;
  if (options.callers) callers = analysis::build_caller_trees(profiles, query);

  Output output(reading.output);
  const size_t rows = kind == kFlat ? kTerminalRows : kind == kNested ? kTerminalRows / 4 : 0;
  query::Limits limits = reading.limits_for(output, rows);
  if (options.callers && reading.for_people() && !reading.limits.top && limits.least_share == 0) {
    limits.least_share = kLeastShareWithCallers;
  }
  output.finish(render::report_result(report, {kind, limits, callers}, explanation),
                reading.format);
  return kSuccess;
}

Command::Action define_report(Arguments& arguments) {
  const auto options = std::make_shared<ReportOptions>();
  options->reading.shows_waiting = true;
  options->reading.add_sort_option(arguments, "Group by these keys, with commas between them");
  options->reading.add_top_option(arguments, "this many rows");
  options->reading.add_percent_limit_option(arguments, "Leave out the rows under this percentage");
  arguments.flag("--tui", "Explore the rows with the arrow keys", options->in_terminal);
  arguments.flag("--hierarchy", "Nest each key beneath the one before it", options->hierarchy);
  arguments.flag("-g", "Show the tree of callers beneath each row", options->callers);
  arguments.flag("--perf-weights", "Rank as perf does, by latency without the period",
                 options->perf_weights);
  options->reading.add_source_option(arguments);
  arguments.flag("--no-source", "Leave source code out of the page",
                 [options] { options->reading.reads_source = false; });
  options->reading.add_options(arguments, true);
  return [options] { return run_report(*options); };
}

const Registration report_command({
    .name = "report",
    .position = 20,
    .summary = "Show which data cost the most, or group by any keys",
    .examples = {"memprof report", "memprof report --sort=dso_daddr,weight",
                 "memprof report --sort object,sym --hierarchy --where 'dso=libdb*'",
                 "memprof report -g --where under=parse",
                 "memprof report -i perf.data --sort symbol_daddr,mem --format json",
                 "memprof report --format html -o report.html"},
    .define = define_report,
    .details = describe_keys,
});

}  // namespace
}  // namespace memprof::cli
