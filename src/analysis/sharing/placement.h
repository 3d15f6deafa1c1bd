#pragma once

// Where objects lie among the NUMA nodes, as far as a source can tell.

#include <optional>
#include <span>
#include <vector>

#include "query/table/report.h"

namespace memprof::analysis {

struct ObjectLocality {
  query::Identity object;
  uint64_t local_cost = 0;  ///< Of loads, in cycles.
  uint64_t remote_cost = 0;
};

/// The objects whose loads have a known level, most remote cost first. Only hardware tells that.
std::vector<ObjectLocality> object_localities(std::span<const profile::Profile> profiles,
                                              const query::Filter& filter);

/// For `faults` recordings: pages by object, source line, function, thread and node. The kernel
/// puts a page on the node of the thread that touches it first.
std::optional<query::Report> first_touches(std::span<const profile::Profile> profiles,
                                           const query::Filter& filter);

}  // namespace memprof::analysis
