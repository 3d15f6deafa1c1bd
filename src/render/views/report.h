#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "analysis/advice/advice.h"
#include "analysis/waiting/object_use.h"
#include "render/views/rows.h"

namespace memprof::render {

/// What goes with a report's verdict, as far as it was worked out.
struct Explanation {
  HashMap<query::Identity, analysis::ObjectUse>
      uses;                                ///< For a report whose first key is `object`.
  std::optional<query::Report> functions;  ///< The same samples under `sym`.
  analysis::Advising advising;
};

/// The result reads its rows from `report`, which must outlive it. CSV has the top level only.
Result report_result(const query::Report& report, const ReportShape& shape,
                     const Explanation& explanation = {});

/// For an analysis that has findings for each of a report's tables: a row of the list "tables" for
/// each, with the table's event and totals, to which `fill` adds.
Result result_by_table(const query::Report& report,
                       const std::function<void(size_t table, Node& node)>& fill);

/// Adds "samples", "cost", and "share", which is of `whole`. For a table in which a row without
/// samples stays blank, the others have "sampled_share" too.
Node& add_cost(Node& node, uint64_t samples, uint64_t cost, uint64_t whole);

}  // namespace memprof::render
