#include "cli/reading.h"

#include <algorithm>
#include <filesystem>
#include <list>

#include "analysis/waiting/judge.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "formats/open.h"
#include "naming/wrapped_sites.h"
#include "render/wording/shortfall.h"

namespace memprof::cli {

void Reading::add_options(Arguments& arguments, bool with_html) {
  add_input_option(arguments);
  add_selection_options(arguments);
  add_output_options(arguments, with_html);
}

void Reading::add_input_option(Arguments& arguments) {
  arguments.list("-i,--input", "FILE",
                 "A memprof.data or perf.data, or - for standard input; repeat to merge", inputs);
  arguments.list("--alloc-wrapper", "REGEX",
                 "Blame the callers of these functions for their blocks", alloc_wrappers);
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
      .value("--where", "KEY=VALUE",
             "Only samples with this label or glob, or with != without it; several must all hold",
             add_condition)
      .repeats = true;
  arguments.value("--time", "START,END",
                  "Only samples from this part of the run, in seconds; either may be left out",
                  [this](const std::string& text) { filter.time = query::parse_time_range(text); });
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
    as_page = name == "html";
    const auto index = as_page ? 0 : std::ranges::find(names, name) - names.begin();
    format = static_cast<render::Format>(index);
  };
  arguments.value("--format", "FORMAT", "The form of the output", set_format).choices = names;
  arguments.text("-o,--output", "FILE", "Write to this file", output);
}

void Reading::add_source_option(Arguments& arguments) {
  arguments.list("--source-dir", "DIR", "Look for source files here first", source_folders);
}

void Reading::add_sort_option(Arguments& arguments, std::string help) {
  arguments.value("-s,--sort", "KEYS", std::move(help),
                  [this](const std::string& list) { keys = query::parse_keys(list); });
}

void Reading::add_top_option(Arguments& arguments, const std::string& things) {
  arguments.number("--top", "Show " + things + "; 0 shows all", limits.top, 0, UINT32_MAX);
}

void Reading::add_percent_limit_option(Arguments& arguments, std::string help) {
  arguments.value("--percent-limit", "P", std::move(help),
                  [this](const std::string& text) { limits.least_share = parse_percent(text); });
}

size_t Reading::top_or(size_t usual) const {
  const size_t top = limits.top.value_or(usual);
  return top != 0 ? top : SIZE_MAX;
}

query::Limits Reading::limits_for(const Output& destination, size_t terminal_rows) const {
  if (limits.top) return {top_or(0), limits.least_share};
  const bool floods = for_people() && destination.is_terminal() && limits.least_share == 0;
  return floods && terminal_rows != 0 ? query::Limits{terminal_rows} : limits;
}

void Reading::refuse_page_on_terminal() const {
  if (as_page && (output.empty() || output == "-") && Output("").is_terminal()) {
    fail_usage("a page is for a browser; add -o report.html");
  }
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
  for (const query::Shortfall& shortfall : query::shortfalls(*recording)) {
    const std::string warning = render::shortfall_warning(shortfall);
    warn(inputs.size() > 1 ? fmt::format("in {}, {}", path, warning) : warning);
  }
  if (!alloc_wrappers.empty() &&
      naming::see_through_wrappers(recording->metadata.names,
                                   naming::AllocationWrappers(alloc_wrappers)) != 0) {
    warn(fmt::format(
        "{} lacks the callers of some wrappers; give --alloc-wrapper to memprof record", path));
  }
  return resolve(std::move(recording), path == "-" ? "standard input" : path, detail);
}

profile::Profile Reading::resolve(std::unique_ptr<Recording> recording, std::string name,
                                  naming::Detail detail) const {
  const auto by_pattern = [](const query::Condition& condition) {
    return condition.key->needs == query::Key::Needs::kPattern;
  };
  const bool is_judged = has_time(recording->metadata.run.events) &&
                         (shows_waiting || std::ranges::any_of(filter.conditions, by_pattern));
  detail = std::max({detail, filter.detail(), is_judged ? naming::Detail::kSymbols : detail});
  profile::Profile profile(std::move(recording), std::move(name), detail, symfs);
  if (is_judged) analysis::judge_waiting(profile);
  return profile;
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
