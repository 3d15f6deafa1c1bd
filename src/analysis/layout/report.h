#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/layout/layout.h"
#include "query/table/report.h"

namespace memprof::analysis {

struct LayoutReport {
  query::Report report;                      ///< For its events and totals.
  std::vector<std::vector<Layout>> layouts;  ///< For each of its tables, costliest first.

  bool shows(const query::Identity& type) const;
};

/// At most `top` structs that `wanted` names, or if it is empty the costliest. Throws if there is
/// no such struct.
LayoutReport build_layouts(std::span<const profile::Profile> profiles, const query::Filter& filter,
                           std::span<const DataUse> uses, std::string_view wanted, size_t top);

}  // namespace memprof::analysis
