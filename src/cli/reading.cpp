#include "cli/reading.h"

#include <algorithm>
#include <filesystem>
#include <list>

#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "formats/open.h"
#include "query/table/warnings.h"

namespace memprof::cli {

void Reading::add_options(Arguments& arguments, bool with_html) {
  add_input_option(arguments);
  add_selection_options(arguments);
  add_output_options(arguments, with_html);
}

void Reading::add_input_option(Arguments& arguments) {
  arguments.list("-i,--input", "FILE",
                 "A memprof.data or perf.data, or - for standard input; repeat to merge", inputs);
}

void Reading::add_selection_options(Arguments& arguments) {
  arguments.value("--symfs", "DIR", "Look for a perf.data's binaries under this folder",
                  [this](const std::string& folder) {
                    std::error_code ignored;
                    if (!std::filesystem::is_directory(folder, ignored)) {
                      fail_usage("{} is not a folder; name the root of the binaries' tree", folder);
                    }
                    symfs = folder;
                  });
  const auto add_condition = [this](const std::string& text) {
    filter.conditions.push_back(query::parse_condition(text));
  };
  arguments
      .value("--where", "KEY=VALUE", "Only samples with this label, or glob; several must all hold",
             add_condition)
      .repeats = true;
  arguments.value("--min-weight", "N[cyc|ns]", "Only samples with at least this latency",
                  [this](const std::string& text) {
                    filter.minimum_weight = query::parse_minimum_weight(text);
                  });
}

void Reading::add_output_options(Arguments& arguments, bool with_html) {
  // In the order of render::Format.
  std::vector<std::string> names = {"text", "json", "csv", "markdown"};
  if (with_html) names.emplace_back("html");
  const auto set_format = [this, names](const std::string& name) {
    format = static_cast<render::Format>(std::ranges::find(names, name) - names.begin());
  };
  arguments.value("--format", "FORMAT", "The form of the output", set_format).choices = names;
  arguments.text("-o,--output", "FILE", "Write to this file", output);
}

profile::Profile Reading::open(const std::string& path, naming::Detail detail) const {
  std::error_code ignored;
  if (std::filesystem::equivalent(path, output, ignored)) {
    fail_usage("{} is both the input and the output; give -o another file", path);
  }
  auto recording = [&] {
    // What writes to standard input may be talking on the same terminal.
    std::optional<Progress> progress;
    if (path != "-") progress.emplace("opening the recording");
    return formats::open_recording(path);
  }();
  for (const std::string& warning : recording->metadata.warnings) warn(warning);
  for (const std::string& warning : query::loss_warnings(*recording)) {
    warn(inputs.size() > 1 ? fmt::format("in {}, {}", path, warning) : warning);
  }
  return {std::move(recording), path == "-" ? "standard input" : path,
          std::max(detail, filter.detail()), symfs};
}

std::span<const profile::Profile> Reading::open_all(naming::Detail detail) const {
  static auto& opened = *new std::list<std::vector<profile::Profile>>;
  std::vector<profile::Profile>& profiles = opened.emplace_back();
  profiles.reserve(inputs.size());
  for (const std::string& path : inputs) profiles.push_back(open(path, detail));
  if (inputs.empty()) profiles.push_back(open("memprof.data", detail));
  return profiles;
}

std::string describe_keys() {
  std::string text = "Keys:\n";
  for (const query::Key& key : query::all_keys()) {
    text += fmt::format("  {:<14}{}\n", key.name, key.help);
  }
  return text;
}

}  // namespace memprof::cli
