#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/output.h"
#include "query/keys/filter.h"
#include "query/table/outline.h"
#include "render/writers/write.h"

namespace memprof::cli {

/// The options that the commands which read recordings share.
struct Reading {
  std::vector<std::string> inputs;
  std::string symfs;
  std::vector<std::string> source_folders;
  std::vector<std::string> alloc_wrappers;
  query::Filter filter;
  render::Format format = render::Format::kText;
  bool as_page = false;  ///< --format html
  std::string output;
  query::Keys keys;  ///< Empty without --sort.
  query::Limits limits;
  bool reads_source = true;
  bool shows_waiting = false;  ///< Recordings are then judged when they are opened.

  /// The next three.
  void add_options(Arguments& arguments, bool with_html = false);
  void add_input_option(Arguments& arguments);       ///< -i, --alloc-wrapper
  void add_selection_options(Arguments& arguments);  ///< --symfs, --where, --time, --min-weight
  void add_output_options(Arguments& arguments, bool with_html);  ///< --format, -o
  void add_source_option(Arguments& arguments);                   ///< --source-dir
  // Each command says what these mean for it.
  void add_sort_option(Arguments& arguments, std::string help);
  void add_top_option(Arguments& arguments, const std::string& things);
  void add_percent_limit_option(Arguments& arguments, std::string help);

  bool for_people() const { return audience_of(format) == render::Audience::kPeople; }
  /// --top, or else `usual`. For either, 0 becomes SIZE_MAX.
  size_t top_or(size_t usual) const;
  /// The limits. With none given, a terminal gets `terminal_rows` rather than a flood,
  /// unless that is 0.
  query::Limits limits_for(const Output& destination, size_t terminal_rows) const;
  /// Throws UsageError if a page would go to a terminal.
  void refuse_page_on_terminal() const;

  /// Opens one recording with names to that detail and the filter's, and warns of its damage and
  /// losses.
  profile::Profile open(const std::string& path, naming::Detail detail) const;
  /// Makes a profile of it, with names to that detail at least.
  profile::Profile resolve(std::unique_ptr<Recording> recording, std::string name,
                           naming::Detail detail) const;
  /// Opens each input, or else memprof.data.
  /// They last as long as the process: freeing their names one by one would only delay its exit.
  std::span<const profile::Profile> open_all(naming::Detail detail) const;
};

/// The sort keys, for a command's help.
std::string describe_keys();

}  // namespace memprof::cli
