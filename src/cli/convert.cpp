#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "formats/memprof/file.h"
#include "formats/perf_data/file.h"
#include "render/export/folded.h"
#include "render/export/pprof.h"

namespace memprof::cli {
namespace {

struct ConvertOptions {
  Reading reading;
  std::string format;
  std::string event;
};

/// To a format that keeps each sample.
void convert_samples(const ConvertOptions& options) {
  const Reading& reading = options.reading;
  if (reading.inputs.size() > 1) {
    fail_usage("--to {} takes one recording; give -i once", options.format);
  }
  if (!reading.filter.empty() || !options.event.empty()) {
    fail_usage("--to {} keeps every sample; filter when you report", options.format);
  }
  const bool to_perf = options.format == "perf";
  const auto profiles =
      reading.open_all(to_perf ? naming::Detail::kSegments : naming::Detail::kCode);
  OutputFile output(reading.output, 0600);
  if (to_perf) {
    formats::write_perf_file(profiles[0].recording(), output.fd(), reading.output);
  } else {
    formats::write_memprof_file(profiles[0].recording(), output.fd(), reading.output);
  }
  output.publish();
}

/// The first event that has samples, since a flame graph would add up the costs of several.
size_t event_to_fold(const analysis::Stacks& stacks) {
  if (stacks.stacks.empty()) return 0;
  const size_t event = stacks.stacks.front().event;
  if (stacks.stacks.back().event != event) {
    say(fmt::format("writing {} only; --event chooses another", stacks.events[event].name));
  }
  return event;
}

/// To a format that sums samples by stack.
void convert_stacks(const ConvertOptions& options) {
  const Reading& reading = options.reading;
  const bool to_pprof = options.format == "pprof";
  analysis::Stacks stacks = analysis::build_stacks(
      reading.open_all(naming::Detail::kTypes), reading.filter,
      query::parse_keys(to_pprof ? "object,type,field,op,mem,comm,host" : "comm"));
  if (!options.event.empty()) analysis::keep_events(stacks, options.event);
  Output output(reading.output);
  if (to_pprof) {
    output.write(render::pprof_bytes(stacks));
  } else {
    render::write_folded(stacks, event_to_fold(stacks), output.emitter());
  }
  output.finish();
}

int run_convert(const ConvertOptions& options) {
  const std::string& output = options.reading.output;
  if (options.format.empty()) fail_usage("no format is named; add --to perf, for example");
  if (options.format != "folded" && (output.empty() || output == "-")) {
    fail_usage("the result is not text; name a file for it with -o");
  }
  if (options.format == "pprof" || options.format == "folded") {
    convert_stacks(options);
  } else {
    convert_samples(options);
  }
  return kSuccess;
}

Command::Action define_convert(Arguments& arguments) {
  const auto options = std::make_shared<ConvertOptions>();
  options->reading.add_input_option(arguments);
  arguments.text("--to", "FORMAT", "The format to write", options->format).choices = {
      "memprof", "perf", "pprof", "folded"};
  arguments.text("-o,--output", "FILE", "Write to this file", options->reading.output);
  arguments.text("--event", "NAME", "For pprof and folded: only this event, or glob",
                 options->event);
  options->reading.add_selection_options(arguments);
  return [options] { return run_convert(*options); };
}

const Registration convert_command({
    .name = "convert",
    .position = 100,
    .summary = "Write a recording in another format",
    .examples = {"memprof convert --to pprof -o memprof.pb.gz && go tool pprof -top memprof.pb.gz",
                 "memprof convert --to folded | flamegraph.pl > flames.svg",
                 "memprof convert --to perf -o perf.data && perf report --mem-mode",
                 "memprof convert -i perf.data --to memprof -o memprof.data"},
    .define = define_convert,
});

}  // namespace
}  // namespace memprof::cli
