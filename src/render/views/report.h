#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "query/table/outline.h"
#include "render/writers/result.h"

namespace memprof::render {

/// Which of a report's rows to show, and how to arrange them.
struct ReportShape {
  enum class Kind : uint8_t { kFlat, kNested, kOverview };

  Kind kind = Kind::kFlat;
  query::Limits limits;
};

/// The result reads its rows from `report`, which must outlive it. CSV has the top level only.
Result report_result(const query::Report& report, const ReportShape& shape);

/// For an analysis that has findings for each of a report's tables: a row of the list "tables" for
/// each, with the table's event and totals, to which `fill` adds.
Result result_by_table(const query::Report& report,
                       const std::function<void(size_t table, Node& node)>& fill);

/// Adds "samples", "cost", and "share", which is of `whole`. For a table in which a row without
/// samples stays blank, the others have "sampled_share" too.
Node& add_cost(Node& node, uint64_t samples, uint64_t cost, uint64_t whole);

/// An entry for each label, named after its key.
Node labels_node(const query::Keys& keys, std::span<const query::Identity> identities);
/// The same for a row that is a remark, which stands in the first column.
Node labels_node(const query::Keys& keys, const std::string& remark);

}  // namespace memprof::render
