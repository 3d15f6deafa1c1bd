#include "render/views/callers.h"

#include "render/views/rows.h"
#include "render/wording/names.h"

namespace memprof::render {
namespace {

using analysis::CallerTree;

bool costs_at_least(const CallerTree& tree, uint64_t least) {
  return tree.totals.cost + tree.totals.fault_cost >= least;
}

List nested_callers(const CallerTree& tree, const CallerStyle& style) {
  List list;
  for (const CallerTree& caller : tree.callers) {
    if (!costs_at_least(caller, style.least_cost)) continue;
    Node& node = list.rows.emplace_back(call_frame_node(caller.frame));
    style.add_figures(node, caller.totals);
    node.add("callers", nested_callers(caller, style));
  }
  return list;
}

void add_caller_lines(List& lines, const CallerTree& tree, uint8_t indent,
                      const CallerStyle& style) {
  for (const CallerTree& caller : tree.callers) {
    if (!costs_at_least(caller, style.least_cost)) continue;
    const bool is_first = tree.frame.function.empty();
    const bool parts = !is_first && tree.callers.size() > 1;
    const std::string label = (caller.is_sampled ? "" : "<- ") + call_text(caller.frame);
    Node& line = lines.rows.emplace_back();
    line.show("label", label).show("keys", labels_node(style.keys, label));
    line.indent = static_cast<uint8_t>(std::min(indent + (parts ? 1 : 0), 100));
    // A line without figures has those of the one above it.
    if (is_first || parts || caller.totals.cost != tree.totals.cost) {
      style.add_figures(line, caller.totals);
    }
    if (caller.frame.is_library || caller.frame.is_cut) line.ink = Ink::kFaint;
    add_caller_lines(lines, caller, line.indent, style);
  }
}

}  // namespace

Node call_frame_node(const query::CallFrame& frame) {
  return {{{"function", frame.function.label()},
           {"file", text_or_null(frame.file)},
           {"line", frame.file.empty() ? Value() : Value(frame.line)},
           {"inlined", frame.is_inlined}}};
}

void add_callers(Node& row, const CallerTree& tree, const CallerStyle& style) {
  List lines;
  add_caller_lines(lines, tree, 0, style);
  row.add("callers", nested_callers(tree, style), Audience::kPrograms)
      .show("caller_lines", std::move(lines));
}

}  // namespace memprof::render
