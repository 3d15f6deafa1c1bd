#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "render/views/report.h"
#include "render/views/report_header.h"
#include "render/views/stretches.h"
#include "render/writers/escape.h"
#include "render/writers/shorten.h"

namespace memprof::render {
namespace {

using query::Outline;
using query::Report;
using query::Row;
using Shape = ReportLayout::Shape;

class ReportGrid {
 public:
  /// Of a flat table, the grid gets no more than `most_rows`.
  ReportGrid(const Report& report, const query::Table& table, const ReportLayout& layout,
             size_t most_rows)
      : report_(report), table_(table), shape_(layout.shape) {
    if (shape_ == Shape::kFlat) {
      add_flat(cut_rows(report, table, layout.limits), most_rows);
    } else {
      add_outline(layout.outline(report, table));
    }
  }

  const Grid& grid() const { return grid_; }

  /// The grid sets the columns for the rows that it has no room for, which then come one by one.
  void write(const TextStyle& style, const Sink& out) const {
    const GridPrinter printer(grid_, style);
    out(printer.text());
    if (unlisted_.shown_rows == 0) return;
    const auto append = [&](const Row& row, std::string& text) {
      thread_local Grid::Line line;
      describe(row, 0, line);
      printer.append(line, text);
    };
    write_rows(table_.rows, grid_.lines.size(), unlisted_.shown_rows, append, out);
    std::string last;
    if (unlisted_.rest_rows != 0) {
      printer.append(rest_line(unlisted_.rest_rows, unlisted_.rest, 0), last);
    }
    out(last);
  }

 private:
  void add_flat(const query::Cut& cut, size_t most_rows) {
    const query::Rows& rows = table_.rows;
    const auto any_shown = [&](const auto& holds) {
      size_t row = 0;
      while (row < cut.shown_rows && !holds(row)) ++row;
      return row < cut.shown_rows;
    };
    with_latencies_ = table_.totals.latency_sum != 0 &&
                      any_shown([&](size_t row) { return rows.totals(row).latency_sum != 0; });
    with_blocks_ = rows.names_sites() &&
                   any_shown([&](size_t row) { return rows.allocated(row).blocks != 0; });
    add_columns();
    for (const Row& row : rows.first(std::min(cut.shown_rows, most_rows))) {
      describe(row, 0, grid_.lines.emplace_back());
    }
    if (cut.shown_rows > most_rows) {
      unlisted_ = cut;
    } else if (cut.rest_rows != 0) {
      grid_.lines.push_back(rest_line(cut.rest_rows, cut.rest, 0));
    }
  }

  void add_outline(const Outline& outline) {
    for (const Outline::Entry& entry : outline.entries) {
      with_latencies_ = with_latencies_ || !entry.row.latencies.empty();
      with_blocks_ = with_blocks_ || entry.row.blocks != 0;
    }
    add_columns();
    add_lines(outline, 0);
  }

  void add_columns() {
    using enum Grid::Kind;
    const bool by_weight = report_.query.perf_weights && is_hardware(table_.event.source);
    grid_.columns = {{"Share", kNumber},
                     {"", kBar, 3},
                     {by_weight ? "Weight sum" : "Cost", kNumber, 1},
                     {"Samples", kNumber, 4}};
    std::vector<std::string_view> headings;
    for (const query::Key* key : report_.query.keys) headings.push_back(key->heading);
    if (shape_ == Shape::kFlat) {
      for (const std::string_view heading : headings)
        grid_.columns.push_back({std::string(heading)});
    } else if (shape_ == Shape::kNested) {
      grid_.columns.push_back({fmt::format("{}", fmt::join(headings, " / "))});
    } else {
      grid_.columns.push_back({table_.event.has_addresses ? "Object / field / code" : "Code"});
    }
    if (with_blocks_) {
      grid_.columns.insert(grid_.columns.end(), {{"Blocks", kNumber, 5}, {"Bytes", kNumber, 2}});
    }
    if (with_latencies_) {
      const std::string unit = table_.event.latency_unit == LatencyUnit::kCycles ? "cyc" : "ns";
      grid_.columns.insert(grid_.columns.end(), {{"Mean " + unit, kNumber},
                                                 {"p50", kNumber, 2},
                                                 {"p90", kNumber, 2},
                                                 {"p99", kNumber, 2}});
    }
  }

  void add_lines(const Outline& outline, size_t depth) {
    for (const auto& [row, beneath] : outline.entries) {
      Grid::Line& line = grid_.lines.emplace_back();
      describe(row, depth, line);
      if (depth == 0) line.ink = TextStyle::Ink::kBold;
      if (shape_ == Shape::kOverview && depth != 0) line.cells[1].clear();
      add_lines(beneath, depth + 1);
    }
    if (outline.rest_rows != 0) {
      grid_.lines.push_back(rest_line(outline.rest_rows, outline.rest, depth));
    }
  }

  using Cell = std::vector<std::string>::iterator;

  Cell set_figures(const query::Totals& totals, Cell cell) const {
    const double share = report_.share(table_, totals);
    const auto cost = static_cast<double>(report_.measure(table_, totals));
    *cell++ = percent(share);
    *cell++ = bar(share);
    *cell++ = format_cost(cost, cost_unit(table_.event));
    *cell++ = format_count(totals.samples);
    return cell;
  }

  Grid::Line rest_line(size_t rows, const query::Totals& totals, size_t depth) const {
    Grid::Line line = {std::vector<std::string>(grid_.columns.size()), depth,
                       TextStyle::Ink::kFaint};
    *set_figures(totals, line.cells.begin()) = fmt::format("({} more)", format_count(rows));
    return line;
  }

  /// Overwrites `line`, whose memory it uses again.
  void describe(const Row& row, size_t depth, Grid::Line& line) const {
    line.depth = depth;
    line.cells.resize(grid_.columns.size());
    const auto labels = std::span(row.labels).last(shape_ == Shape::kFlat ? row.labels.size() : 1);
    Cell cell = std::ranges::copy(labels, set_figures(row.totals, line.cells.begin())).out;
    if (with_blocks_) {
      const bool shown = row.blocks != 0 && depth == 0;
      *cell++ = shown ? format_count(row.blocks) : "";
      *cell++ = shown ? format_bytes(row.bytes) : "";
    }
    if (with_latencies_ && !row.latencies.empty()) {
      *cell++ = format_fixed(row.mean_latency(), 0);
      for (const double rank : {50, 90, 99}) {
        *cell++ = std::to_string(row.latencies.percentile(rank));
      }
    }
    std::fill(cell, line.cells.end(), "");
  }

  const Report& report_;
  const query::Table& table_;
  Shape shape_;
  bool with_latencies_ = false;
  bool with_blocks_ = false;
  Grid grid_;
  query::Cut unlisted_;  ///< Of a flat table that has more rows than the grid.
};

std::string_view why_empty(const Report& report) {
  return report.query.filter.empty()
             ? "No samples; record a longer run, or sample more often with -F."
             : "No sample passes the filter.";
}

}  // namespace

Outline ReportLayout::outline(const Report& report, const query::Table& table) const {
  if (shape == Shape::kOverview) return overview_outline(report, table, limits);
  return nested_outline(report, table, limits);
}

void write_report_text(const Report& report, const ReportLayout& layout, const TextStyle& style,
                       const Sink& out) {
  constexpr size_t kRowsThatSetWidths = 2000;
  for (const query::Table& table : report.tables) {
    if (&table != report.tables.data()) out("\n");
    for (const std::string& line : table_header(report, table)) {
      out(wrap(printable(line), style.columns, "  "));
    }
    if (table.rows.empty()) continue;
    out("\n");
    ReportGrid(report, table, layout, kRowsThatSetWidths).write(style, out);
  }
  if (report.samples == 0) out('\n' + wrap(why_empty(report), style.columns));
  if (!report.notes.empty()) out("\n");
  for (const std::string& note : report.notes) {
    out(wrap("Note: " + printable(note) + ".", style.columns, "  "));
  }
}

std::string report_text(const Report& report, const ReportLayout& layout, const TextStyle& style) {
  std::string text;
  write_report_text(report, layout, style, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string report_markdown(const Report& report, const ReportLayout& layout) {
  std::string out;
  for (const query::Table& table : report.tables) {
    for (const std::string& line : table_header(report, table)) out += markdown_text(line) + '\n';
    if (!table.rows.empty())
      out += '\n' + grid_markdown(ReportGrid(report, table, layout, SIZE_MAX).grid());
    out += '\n';
  }
  if (report.samples == 0) out.append(why_empty(report)).append("\n\n");
  for (const std::string& note : report.notes) out += "Note: " + markdown_text(note) + ".\n\n";
  if (!out.empty()) out.pop_back();
  return out;
}

}  // namespace memprof::render
