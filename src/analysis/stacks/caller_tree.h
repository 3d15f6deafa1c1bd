#pragma once

// The paths that lead to each row of a report, merged from the sampled function outwards.

#include <map>
#include <span>
#include <vector>

#include "query/keys/call_path.h"
#include "query/table/report.h"

namespace memprof::analysis {

struct CallerTree {
  /// A function, and the line at which it calls the frame before. A sampled function has no line,
  /// and the root no frame at all.
  query::CallFrame frame;
  bool is_sampled = false;
  query::Totals totals;
  std::vector<CallerTree> callers;  ///< Costliest first.
};

/// By the identities of a row.
using CallerTrees = std::map<std::vector<query::Identity>, CallerTree, query::ShownOrder>;

/// The trees for each table of the report that `query` gives. They leave out what says little: the
/// inlined layers of libraries, the start-up code above `main`, and the repeats of a recursive
/// call.
std::vector<CallerTrees> build_caller_trees(std::span<const profile::Profile> profiles,
                                            query::Query query);

}  // namespace memprof::analysis
