#pragma once

#include <functional>

#include "analysis/stacks/caller_tree.h"
#include "render/writers/result.h"

namespace memprof::render {

/// "function", "file", "line" and "inlined".
Node call_frame_node(const query::CallFrame& frame);

struct CallerStyle {
  const query::Keys& keys;  ///< Of the table, under whose first a frame stands.
  std::function<void(Node&, const query::Totals&)> add_figures;
  uint64_t least_cost = 0;  ///< A caller that costs less is left out.
};

/// Adds the tree beneath a row: for programs as "callers" that nest, and for people as lines that
/// are indented only where the paths part.
void add_callers(Node& row, const analysis::CallerTree& tree, const CallerStyle& style);

}  // namespace memprof::render
