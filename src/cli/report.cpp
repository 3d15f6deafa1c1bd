#include "render/views/report.h"

#include <memory>

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "render/page/html_report.h"

namespace memprof::cli {
namespace {

struct ReportOptions {
  Reading reading;
  query::Query query;
  query::Limits limits;
  bool hierarchy = false;
};

int write_report_page(const ReportOptions& options) {
  if (!options.query.keys.empty() || options.query.perf_weights || options.hierarchy ||
      options.limits.top || options.limits.least_share != 0) {
    fail_usage(
        "the page ranks and nests its own rows; with --format html, leave out --sort, "
        "--top, --percent-limit, --hierarchy and --perf-weights");
  }
  const Reading& reading = options.reading;
  const auto profiles = reading.open_all(naming::Detail::kTypes);
  Output output(reading.output);
  if (output.is_terminal()) fail_usage("a page is for a browser; add -o report.html");
  output.write(render::report_html(profiles, analysis::build_picture(profiles, reading.filter),
                                   analysis::find_sharing(profiles, {reading.filter})));
  output.finish();
  return kSuccess;
}

int run_report(ReportOptions& options) {
  if (options.reading.format == render::Format::kHtml) return write_report_page(options);
  using Shape = render::ReportLayout::Shape;
  constexpr size_t kTerminalRows = 20;
  const render::Format format = options.reading.format;
  const bool for_people = format == render::Format::kText || format == render::Format::kMarkdown;
  query::Query& query = options.query;
  query.filter = options.reading.filter;
  render::ReportLayout layout = {options.hierarchy ? Shape::kNested : Shape::kFlat, options.limits};
  if (query.keys.empty()) {
    query.keys = for_people ? query::overview_keys() : query::parse_keys("object");
    if (for_people) layout.shape = Shape::kOverview;
  }

  const query::Report report = build_report(options.reading.open_all(query.detail()), query);
  Output output(options.reading.output);
  if (for_people && output.is_terminal() && layout.shape != Shape::kOverview &&
      !layout.limits.top && layout.limits.least_share == 0) {
    layout.limits.top = options.hierarchy ? kTerminalRows / 4 : kTerminalRows;
  }
  if (layout.limits.top == 0U) layout.limits.top = SIZE_MAX;
  if (format == render::Format::kJson) {
    render::write_report_json(report, layout, output.sink());
  } else if (format == render::Format::kCsv) {
    render::write_report_csv(report, layout.limits, output.sink());
  } else if (format == render::Format::kMarkdown) {
    output.write(render::report_markdown(report, layout));
  } else {
    // The default report is a screenful wherever it goes; --sort gives whole names in a pipe.
    constexpr size_t kOverviewColumns = 120;
    render::TextStyle style = output.style();
    if (style.columns == 0 && layout.shape == Shape::kOverview) style.columns = kOverviewColumns;
    render::write_report_text(report, layout, style, output.sink());
  }
  output.finish();
  return kSuccess;
}

Command::Action define_report(Arguments& arguments) {
  const auto options = std::make_shared<ReportOptions>();
  arguments.value(
      "-s,--sort", "KEYS", "Group by these keys, with commas between them",
      [options](const std::string& list) { options->query.keys = query::parse_keys(list); });
  arguments.number("--top", "Show this many rows; 0 shows all", options->limits.top, 0, UINT32_MAX);
  arguments.value(
      "--percent-limit", "P", "Leave out the rows under this percentage",
      [options](const std::string& text) { options->limits.least_share = parse_percent(text); });
  arguments.flag("--hierarchy", "Nest each key beneath the one before it", options->hierarchy);
  arguments.flag("--perf-weights", "Rank as perf does, by latency without the period",
                 options->query.perf_weights);
  options->reading.add_options(arguments, true);
  return [options] { return run_report(*options); };
}

const Registration report_command({
    .name = "report",
    .position = 20,
    .summary = "Show which data cost the most, or group by any keys",
    .examples = {"memprof report", "memprof report --sort=dso_daddr,weight",
                 "memprof report --sort object,sym --hierarchy --where 'dso=libdb*'",
                 "memprof report -i perf.data --sort symbol_daddr,mem --format json",
                 "memprof report --format html -o report.html"},
    .define = define_report,
    .details = describe_keys,
});

}  // namespace
}  // namespace memprof::cli
