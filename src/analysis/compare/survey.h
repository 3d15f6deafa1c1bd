#pragma once

#include <string>
#include <vector>

#include "analysis/compare/statistics.h"
#include "query/table/report.h"

namespace memprof::analysis {

/// The parts of a cost that are waiting, and that have no evidence either way. A baseline file
/// keeps only the mean of the first, and an older one has neither.
struct WaitingSeries {
  Series waiting;
  Series unjudged;

  /// The mean waiting of a run, unless most of `cost` is unjudged or the survey does not know.
  std::optional<double> mean_of(const Series& cost) const;
};

struct SurveyRow {
  std::vector<query::Identity> identities;  ///< One for each key.
  Series cost;
  std::vector<query::Latencies> latencies;  ///< By run; empty if none were measured.
  WaitingSeries parts;
  uint64_t block_bytes = 0;  ///< The mean size of its site's blocks, if it has one.
};

/// The rows of one event under some keys.
struct Breakdown {
  query::Keys keys;
  std::vector<SurveyRow> rows;
};

struct SurveyTable {
  Event event;  ///< A baseline file keeps only its name, operation and threshold.
  std::string unit;
  uint64_t samples = 0;  ///< Of all runs.
  Series cost;
  std::vector<Breakdown> breakdowns;
  WaitingSeries parts;
  Series faults;  ///< Kernel nanoseconds; empty if unknown.
  // For a table whose costs are for a unit of work:
  std::string region;              ///< Empty if it is of the whole run.
  Series work;                     ///< Empty for any other table.
  bool counts_operations = false;  ///< It is of IBS, with periods that are not cycles.

  /// Null if there is none under those keys.
  const Breakdown* under(const query::Keys& keys) const;
  /// The mean cost of a sample.
  double quantum() const;
};

/// What one build of a program cost, run by run: one side of a comparison.
struct Survey {
  std::string name;     ///< For messages: a file or a command.
  std::string program;  ///< The base name of what was run.
  Source source = Source::kOther;
  std::string cpu_model;
  std::string filter;  ///< The options that selected its samples.
  size_t runs = 0;
  /// What a load of the memory reference took around each run; empty if it was not measured.
  std::vector<double> reference_ns;
  /// The share of each run's time; see core_move.h. A baseline keeps only the mean.
  Series on_small_cores;
  std::vector<SurveyTable> tables;
  /// Where the work is known: the costs of a unit of it, in a table for each region and event.
  std::vector<SurveyTable> work_tables;
  /// For each run; see deadline.h. A baseline repeats their common one, and an older one has none.
  std::vector<uint64_t> round_lengths_ns;

  /// Adds a recording as one more run. Every run gets the same `groupings` and `selection`.
  /// Throws if its events are not those of the earlier runs.
  void add_run(const profile::Profile& profile, std::span<const query::Keys> groupings,
               query::Filter selection = {});
};

/// "object,field"
std::string key_list(const query::Keys& keys);

}  // namespace memprof::analysis
