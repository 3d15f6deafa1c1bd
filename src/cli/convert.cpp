#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "formats/memprof_file.h"
#include "formats/perf_file.h"

namespace memprof::cli {
namespace {

struct Conversion {
  std::string_view name;
  resolve::Detail detail;  ///< The names that it needs.
  void (*write)(const resolve::Profile& profile, int fd, const std::string& name);
};

constexpr std::array kConversions = {
    Conversion{"memprof", resolve::Detail::kCode,
               [](const resolve::Profile& profile, int fd, const std::string& name) {
                 formats::write_memprof_file(profile.recording(), fd, name);
               }},
    Conversion{"perf", resolve::Detail::kSegments,
               [](const resolve::Profile& profile, int fd, const std::string& name) {
                 formats::write_perf_file(profile.recording(), fd, name);
               }},
};

struct ConvertOptions {
  Reading reading;
  const Conversion* conversion = nullptr;
};

int run_convert(const ConvertOptions& options) {
  const Reading& reading = options.reading;
  if (options.conversion == nullptr) fail_usage("no format is named; add --to perf, for example");
  if (reading.output.empty() || reading.output == "-") {
    fail_usage("the result is not text; name a file for it with -o");
  }
  if (reading.inputs.size() > 1) fail_usage("convert takes one recording; give -i once");
  if (!reading.filter.conditions.empty() || reading.filter.minimum_weight) {
    fail_usage("--to {} keeps every sample; filter when you report", options.conversion->name);
  }
  const std::vector<resolve::Profile> profiles = reading.open_all(options.conversion->detail);
  OutputFile output(reading.output, 0600);
  options.conversion->write(profiles[0], output.fd(), reading.output);
  output.publish();
  return kSuccess;
}

Command::Action define_convert(Arguments& arguments) {
  const auto options = std::make_shared<ConvertOptions>();
  options->reading.add_input_option(arguments);
  const auto choose = [options](const std::string& name) {
    options->conversion = std::ranges::find(kConversions, name, &Conversion::name);
  };
  auto& format = arguments.value("--to", "FORMAT", "The format to write", choose);
  for (const Conversion& conversion : kConversions) format.choices.emplace_back(conversion.name);
  arguments.text("-o,--output", "FILE", "Write to this file", options->reading.output);
  options->reading.add_selection_options(arguments);
  return [options] { return run_convert(*options); };
}

const Registration convert_command({
    .name = "convert",
    .position = 100,
    .summary = "Write a recording in another format",
    .examples = {"memprof convert --to perf -o perf.data && perf report --mem-mode",
                 "memprof convert -i perf.data --to memprof -o memprof.data"},
    .define = define_convert,
});

}  // namespace
}  // namespace memprof::cli
