#include "render/views/layout.h"

#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"

namespace memprof::cli {
namespace {

struct LayoutOptions {
  Reading reading;
  std::string type;
  size_t top = 3;
};

int run_layout(const LayoutOptions& options) {
  const auto profiles = options.reading.open_all(naming::Detail::kTypes);
  const analysis::LayoutReport result = analysis::build_layouts(
      profiles, options.reading.filter, options.type, options.top != 0 ? options.top : SIZE_MAX);
  Output output(options.reading.output);
  output.write(render::layout_output(result, options.reading.format, output.style()));
  output.finish();
  return kSuccess;
}

Command::Action define_layout(Arguments& arguments) {
  const auto options = std::make_shared<LayoutOptions>();
  arguments.text("TYPE", "TYPE", "A struct's name, or a glob; by default, the costliest",
                 options->type);
  arguments.number("--top", "Show this many structs (3); 0 shows all", options->top, 0, UINT32_MAX);
  options->reading.add_options(arguments);
  return [options] { return run_layout(*options); };
}

const Registration layout_command({
    .name = "layout",
    .position = 40,
    .summary = "Show a struct with its holes, cache lines and the cost of each field",
    .examples = {"memprof layout", "memprof layout Order --where sym=match_orders"},
    .define = define_layout,
});

}  // namespace
}  // namespace memprof::cli
