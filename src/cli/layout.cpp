#include "render/views/layout.h"

#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/sources.h"
#include "render/views/advice.h"

namespace memprof::cli {
namespace {

struct LayoutOptions {
  Reading reading;
  std::string type;
};

int run_layout(const LayoutOptions& options) {
  const Reading& reading = options.reading;
  const auto profiles = reading.open_all(naming::Detail::kTypes);
  analysis::Consultation consultation(profiles, reading.filter);
  const analysis::LayoutReport layouts = analysis::build_layouts(
      profiles, reading.filter, consultation.uses, options.type, reading.top_or(3));
  std::erase_if(consultation.advising.items, [&](const analysis::Advice& advice) {
    const auto* relayout = std::get_if<analysis::Relayout>(&advice.evidence);
    return relayout == nullptr || !layouts.shows(relayout->layout.type);
  });
  render::Result result = render::layout_result(layouts);
  render::add_advice(result.root, consultation, source_lookup(reading, profiles.front().name()));
  Output(reading.output).finish(result, reading.format);
  return kSuccess;
}

Command::Action define_layout(Arguments& arguments) {
  const auto options = std::make_shared<LayoutOptions>();
  options->reading.shows_waiting = true;
  arguments.text("TYPE", "TYPE", "A struct's name, or a glob; by default, the costliest",
                 options->type);
  options->reading.add_top_option(arguments, "this many structs (3)");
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
