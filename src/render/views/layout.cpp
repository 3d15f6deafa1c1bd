#include "render/views/layout.h"

#include <fmt/core.h>

#include "render/views/document.h"
#include "render/views/report_header.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

using analysis::kLayoutLineBytes;
using analysis::Layout;
using analysis::LayoutField;

std::string field_title(const LayoutField& field) {
  if (field.is_base) return "(base class)";
  const std::string name = field.name.empty() ? "(anonymous)" : field.name;
  return field.bit_size != 0 ? fmt::format("{}:{}", name, field.bit_size) : name;
}

bool has_note(const LayoutField& field) {
  return !field.note.empty();
}

Grid::Line remark_line(std::string offset, std::string size, std::string remark) {
  return {
      {std::move(offset), std::move(size), "", "", std::move(remark)}, 0, TextStyle::Ink::kFaint};
}

Grid fields_grid(const std::vector<LayoutField>& fields, uint64_t size, uint64_t whole_cost) {
  using Kind = Grid::Kind;
  Grid grid{{{"Offset", Kind::kNumber},
             {"Size", Kind::kNumber},
             {"Share", Kind::kNumber},
             {"", Kind::kBar, 1},
             {"Field"},
             {"Type"}}};

  if (std::ranges::any_of(fields, has_note)) grid.columns.push_back({"Note"});
  uint64_t line = 0;
  // Marks the cache lines that begin no later than `offset`.
  const auto reach = [&](uint64_t offset, std::string_view within) {
    const uint64_t first = line + 1;
    line = std::max(line, offset / kLayoutLineBytes);
    if (line < first) return;
    const std::string lines =
        line == first ? fmt::format("line {}", line) : fmt::format("lines {} to {}", first, line);
    grid.lines.push_back(remark_line(std::to_string(first * kLayoutLineBytes), "",
                                     fmt::format("-- cache {}{} --", lines, within)));
  };
  for (size_t index = 0; index < fields.size(); ++index) {
    const LayoutField& field = fields[index];
    reach(field.offset, "");
    const double share = share_of(field.cost, whole_cost);
    grid.lines.push_back(
        {{field.bit_size != 0 ? fmt::format("{}:{}", field.offset, field.bit_offset)
                              : std::to_string(field.offset),
          std::to_string(field.size), field.samples != 0 ? percent(share) : "", bar(share),
          field_title(field), field.type, field.note},
         0,
         has_note(field) ? TextStyle::Ink::kRed : TextStyle::Ink::kPlain});
    if (field.size != 0) reach(field.offset + field.size - 1, ", within it");
    if (field.hole_after == 0) continue;
    const bool is_last = index + 1 == fields.size();
    const uint64_t end = is_last ? size : fields[index + 1].offset;
    reach(end - field.hole_after, "");
    grid.lines.push_back(remark_line(std::to_string(end - field.hole_after),
                                     std::to_string(field.hole_after),
                                     is_last ? "(padding)" : "(hole)"));
    reach(end - 1, ", within it");
  }
  return grid;
}

std::string describe_layout(const Layout& layout, const query::Table& table) {
  uint64_t unused = 0;
  uint64_t placed_cost = 0;
  for (const LayoutField& field : layout.fields) {
    unused += field.hole_after;
    placed_cost += field.cost;
  }
  std::string text = fmt::format(
      "{} in {}, aligned to {}, {} unused. {}, {} of the cost", counted(layout.size, "byte"),
      counted((layout.size + kLayoutLineBytes - 1) / kLayoutLineBytes, "cache line"),
      layout.alignment, unused, counted(layout.samples, "sample"),
      percent(layout.cost, table.totals.cost));
  if (placed_cost != layout.cost) {
    text += fmt::format("; {} of that has no known field",
                        percent(layout.cost - placed_cost, layout.cost));
  }
  return text + ".";
}

void add_layout(Document& document, const Layout& layout, const query::Table& table) {
  document.heading((layout.is_union ? "union " : "struct ") + layout.name,
                   describe_layout(layout, table));
  document.table(fields_grid(layout.fields, layout.size, layout.cost));
  if (std::ranges::any_of(layout.fields, has_note)) {
    document.prose(
        {"Threads contend for the line of the marked fields; `memprof c2c` says how to separate "
         "them."});
  }
  if (!layout.better) return;
  const analysis::Reordering& better = *layout.better;
  document.prose(
      {better.hot_lines < layout.hot_lines
           ? fmt::format("This order puts the hot fields in {} instead of {}, and takes {}:",
                         counted(better.hot_lines, "cache line"), layout.hot_lines,
                         counted(better.size, "byte"))
           : fmt::format("This order takes {} instead of {}:", counted(better.size, "byte"),
                         layout.size)});
  document.table(fields_grid(better.fields, better.size, layout.cost));
}

std::string fields_json(const std::vector<LayoutField>& fields, uint64_t whole_cost) {
  return json_array(fields, 6, [&](const LayoutField& field) {
    std::string text =
        fmt::format(R"({{"name": {}, "type": {}, "offset": {}, "size": {})",
                    json_string(field.name), json_string(field.type), field.offset, field.size);
    if (field.bit_size != 0) {
      text +=
          fmt::format(R"(, "bit_offset": {}, "bit_size": {})", field.bit_offset, field.bit_size);
    }
    if (field.is_base) text += R"(, "base": true)";
    if (!field.note.empty()) text += R"(, "note": )" + json_string(field.note);
    return text + fmt::format(R"(, "hole_after": {}, "hot": {}, {}}})", field.hole_after,
                              field.is_hot, cost_json(field.samples, field.cost, whole_cost));
  });
}

std::string layout_json(const Layout& layout, const query::Table& table) {
  const auto& better = layout.better;
  return fmt::format(
      R"({{"name": {}, "kind": "{}", "size": {}, "alignment": {}, {}, "hot_lines": {}, "fields": {}, "better_order": {}}})",
      json_string(layout.name), layout.is_union ? "union" : "struct", layout.size, layout.alignment,
      cost_json(layout.samples, layout.cost, table.totals.cost), layout.hot_lines,
      fields_json(layout.fields, layout.cost),
      better ? fmt::format(R"({{"size": {}, "hot_lines": {}, "fields": {}}})", better->size,
                           better->hot_lines, fields_json(better->fields, layout.cost))
             : "null");
}

std::string layouts_csv(const analysis::LayoutReport& result) {
  std::string text =
      "event,struct,field,type,offset,size,bit_offset,bit_size,hole_after,samples,cost,share,"
      "note\n";
  for (size_t table = 0; table < result.layouts.size(); ++table) {
    for (const Layout& layout : result.layouts[table]) {
      for (const LayoutField& field : layout.fields) {
        text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n",
                            csv_cell(result.report.tables[table].event.name), csv_cell(layout.name),
                            csv_cell(field.name), csv_cell(field.type), field.offset, field.size,
                            field.bit_offset, field.bit_size, field.hole_after, field.samples,
                            field.cost, share_of(field.cost, layout.cost), field.note);
      }
    }
  }
  return text;
}

}  // namespace

std::string layout_output(const analysis::LayoutReport& result, Format format,
                          const TextStyle& style) {
  const auto& tables = result.report.tables;
  if (format == Format::kCsv) return layouts_csv(result);
  if (format == Format::kJson) {
    return tables_json(result.report, "types", [&](size_t table) {
      return json_array(result.layouts[table], 4,
                        [&](const Layout& layout) { return layout_json(layout, tables[table]); });
    });
  }
  Document document(format, style);
  for (size_t table = 0; table < tables.size(); ++table) {
    document.prose(table_header(result.report, tables[table]));
    for (const Layout& layout : result.layouts[table]) add_layout(document, layout, tables[table]);
    if (result.layouts[table].empty()) {
      document.prose(
          {"No sample touched a known struct. Types need debug information (-g); "
           "`memprof report --sort type` shows what was touched."});
    }
  }
  return document.text();
}

}  // namespace memprof::render
