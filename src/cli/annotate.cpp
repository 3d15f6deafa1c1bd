#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/sources.h"
#include "render/views/annotation.h"

namespace memprof::cli {
namespace {

struct AnnotateOptions {
  Reading reading;
  std::string function;
  bool shows_all = false;
};

int run_annotate(const AnnotateOptions& options) {
  const Reading& reading = options.reading;
  const auto profiles = reading.open_all(naming::Detail::kCode);
  const analysis::Annotation annotation = analysis::annotate(
      profiles, reading.filter, options.function, reading.top_or(options.function.empty() ? 1 : 5));

  const render::SourceLookup source = source_lookup(reading, profiles.front().name());
  Output output(reading.output);
  const size_t columns = reading.format == render::Format::kText ? output.style().columns : 0;
  output.finish(render::annotation_result(annotation, {source, columns, options.shows_all}),
                reading.format);
  return kSuccess;
}

Command::Action define_annotate(Arguments& arguments) {
  const auto options = std::make_shared<AnnotateOptions>();
  arguments.text("FUNCTION", "FUNCTION", "A function's name, or a glob; by default, the costliest",
                 options->function);
  options->reading.add_top_option(arguments, "this many functions");
  arguments.flag("--all", "Show the cold parts of a long function too", options->shows_all);
  options->reading.add_source_option(arguments);
  options->reading.add_options(arguments);
  return [options] { return run_annotate(*options); };
}

const Registration annotate_command({
    .name = "annotate",
    .position = 50,
    .summary = "Show source and instructions, with their cost and the data that they touch",
    .examples = {"memprof annotate", "memprof annotate match_orders --source-dir ~/src/book"},
    .define = define_annotate,
});

}  // namespace
}  // namespace memprof::cli
