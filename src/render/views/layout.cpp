#include "render/views/layout.h"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/layout/order.h"
#include "render/views/report.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using analysis::Layout;
using analysis::LayoutField;

std::string field_title(const LayoutField& field) {
  if (field.is_base) return "(base class)";
  const std::string name = field.name.empty() ? "(anonymous)" : field.name;
  return field.bit_size != 0 ? fmt::format("{}:{}", name, field.bit_size) : name;
}

Node field_row(const LayoutField& field, uint64_t whole_cost) {
  const bool is_bits = field.bit_size != 0;
  Node row = {
      {{"name", field.name}, {"type", field.type}, {"offset", field.offset}, {"size", field.size}}};
  const Audience of_bits = is_bits ? Audience::kEveryone : Audience::kPeople;
  row.add("bit_offset", field.bit_offset, of_bits).add("bit_size", field.bit_size, of_bits);
  if (field.is_base) row.add("base", true);
  if (field.is_falsely_shared) row.add("note", "false sharing").ink = Ink::kRed;
  row.add("hole_after", field.hole_after).add("hot", field.is_hot);
  add_cost(row, field.samples, field.cost, whole_cost).show("title", field_title(field));
  row.show("place", is_bits ? fmt::format("{}:{}", field.offset, field.bit_offset)
                            : std::to_string(field.offset));
  return row;
}

Node remark_row(uint64_t offset, Value size, std::string remark) {
  return {{{"place", offset}, {"size", std::move(size)}, {"title", std::move(remark)}},
          Audience::kPeople,
          Ink::kFaint};
}

/// The fields, with remarks for the holes and the starts of cache lines between them.
List field_list(const std::vector<LayoutField>& fields, uint64_t size, const Layout& layout) {
  using enum List::Column::Kind;
  List list = {{{"place", "Offset", kNumber},
                {"size", "Size", kNumber},
                {"sampled_share", "Share", kNumber},
                {"share", "", kBar, 1},
                {"title", "Field"},
                {"type", "Type"}}};
  if (std::ranges::any_of(fields, &LayoutField::is_falsely_shared))
    list.columns.push_back({"note", "Note"});

  uint64_t line = 0;
  // Marks the cache lines that begin no later than `offset`.
  const auto reach = [&](uint64_t offset, std::string_view within) {
    const uint64_t first = line + 1;
    line = std::max(line, offset / layout.line_bytes);
    if (line < first) return;
    const std::string lines =
        line == first ? fmt::format("line {}", line) : fmt::format("lines {} to {}", first, line);
    list.rows.push_back(
        remark_row(first * layout.line_bytes, {}, fmt::format("-- cache {}{} --", lines, within)));
  };
  for (size_t index = 0; index < fields.size(); ++index) {
    const LayoutField& field = fields[index];
    reach(field.offset, "");
    list.rows.push_back(field_row(field, layout.cost));
    if (field.size != 0) reach(field.offset + field.size - 1, ", within it");
    if (field.hole_after == 0) continue;
    const bool is_last = index + 1 == fields.size();
    const uint64_t end = is_last ? size : fields[index + 1].offset;
    reach(end - field.hole_after, "");
    list.rows.push_back(
        remark_row(end - field.hole_after, field.hole_after, is_last ? "(padding)" : "(hole)"));
    reach(end - 1, ", within it");
  }
  return list;
}

std::string describe_layout(const Layout& layout, uint64_t whole_cost) {
  uint64_t unused = 0;
  uint64_t placed_cost = 0;
  for (const LayoutField& field : layout.fields) {
    unused += field.hole_after;
    placed_cost += field.cost;
  }
  std::string text = fmt::format(
      "{} in {}, aligned to {}, {} unused. {}, {} of the cost", counted(layout.size, "byte"),
      counted((layout.size + layout.line_bytes - 1) / layout.line_bytes, "cache line"),
      layout.alignment, unused, counted(layout.samples, "sample"),
      percent(layout.cost, whole_cost));
  if (placed_cost != layout.cost) {
    text += fmt::format("; {} of that has no known field",
                        percent(layout.cost - placed_cost, layout.cost));
  }
  return text + ".";
}

Node better_order_node(const Layout& layout, const analysis::Reordering& better) {
  const std::string size = counted(better.size, "byte");
  Node node = {{{"size", better.size},
                {"hot_lines", better.hot_lines},
                {"visit_lines", better.visit_lines}}};
  node.say(Paragraph{
      {saves_lines(layout, better)
           ? fmt::format(
                 "This order takes {}, and a visit brings in {:.2g} cache lines instead of {:.2g}:",
                 size, better.visit_lines, layout.visit_lines)
           : fmt::format("This order takes {} instead of {}:", size, layout.size)}});
  node.add("fields", field_list(better.fields, better.size, layout));
  return node;
}

Node layout_node(const Layout& layout, uint64_t whole_cost) {
  const std::string kind = layout.is_union ? "union" : "struct";
  Node node = {{{"name", layout.type.label()},
                {"kind", kind},
                {"size", layout.size},
                {"alignment", layout.alignment}}};
  add_cost(node, layout.samples, layout.cost, whole_cost)
      .say(NameHeading{kind + " " + layout.type.label(), describe_layout(layout, whole_cost)})
      .add("hot_lines", layout.hot_lines)
      .add("visit_lines", layout.visit_lines)
      .add("fields", field_list(layout.fields, layout.size, layout));
  if (std::ranges::any_of(layout.fields, &LayoutField::is_falsely_shared)) {
    node.say(Paragraph{
        {"Threads contend for the line of the marked fields; `memprof c2c` says how to separate "
         "them."}});
  }
  node.add("better_order", layout.better ? better_order_node(layout, *layout.better) : Value());
  return node;
}

}  // namespace

Result layout_result(const analysis::LayoutReport& layouts) {
  Result result = result_by_table(layouts.report, [&](size_t table, Node& node) {
    node.add("types", list_of(layouts.layouts[table], [&](const Layout& layout) {
               return layout_node(layout, layouts.report.tables[table].totals.cost);
             }));
    if (!layouts.layouts[table].empty()) return;
    node.say(
        Paragraph{{"No sample touched a known struct. `memprof report --sort type` shows what was "
                   "touched, and notes what debug information is missing."}});
  });
  result.sheet = {{"tables", "types", "fields"},
                  {"tables.event", Sheet::Column("types.name", "struct"),
                   Sheet::Column("name", "field"), "type", "offset", "size", "bit_offset",
                   "bit_size", "hole_after", "samples", "cost", "share", "note"}};
  return result;
}

}  // namespace memprof::render
