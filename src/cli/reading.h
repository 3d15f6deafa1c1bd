#pragma once

#include <string>
#include <vector>

#include "cli/arguments.h"
#include "query/keys/filter.h"
#include "render/writers/grid.h"

namespace memprof::cli {

/// The options that the commands which read recordings share.
struct Reading {
  std::vector<std::string> inputs;
  std::string symfs;
  query::Filter filter;
  render::Format format = render::Format::kText;
  std::string output;

  /// All of the below.
  void add_options(Arguments& arguments, bool with_html = false);
  void add_input_option(Arguments& arguments);       ///< -i
  void add_selection_options(Arguments& arguments);  ///< --symfs, --where, --min-weight
  void add_output_options(Arguments& arguments, bool with_html);  ///< --format, -o

  /// Opens one recording with names to that detail and the filter's, and warns of its damage and
  /// losses.
  profile::Profile open(const std::string& path, naming::Detail detail) const;
  /// The same for each input, or else memprof.data.
  /// They last as long as the process: freeing their names one by one would only delay its exit.
  std::span<const profile::Profile> open_all(naming::Detail detail) const;
};

/// The sort keys, for a command's help.
std::string describe_keys();

}  // namespace memprof::cli
