#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "analysis/stacks/caller_tree.h"
#include "query/table/outline.h"
#include "render/writers/result.h"

namespace memprof::render {

/// Which of a report's rows to show, and how to arrange them.
struct ReportShape {
  enum class Kind : uint8_t { kFlat, kNested, kOverview };

  Kind kind = Kind::kFlat;
  query::Limits limits;
  /// For each table, the trees to show beneath its rows. Empty for none.
  std::span<const analysis::CallerTrees> callers;
};

/// Adds a table's "rows" to the node, and "rest" if the limits leave some out. The report must
/// outlive the node.
void add_rows(Node& node, const query::Report& report, const query::Table& table,
              const ReportShape& shape);

/// An entry for each label, named after its key.
Node labels_node(const query::Keys& keys, std::span<const query::Identity> identities);
/// The same for a row that is a remark, which stands in the first column.
Node labels_node(const query::Keys& keys, const std::string& remark);

}  // namespace memprof::render
