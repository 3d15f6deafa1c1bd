#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "render/escape.h"
#include "render/report.h"
#include "render/report_header.h"
#include "render/shorten.h"

namespace memprof::render {
namespace {

using analysis::Outline;
using analysis::Report;
using analysis::Row;
using Shape = ReportLayout::Shape;

class ReportGrid {
 public:
  ReportGrid(const Report& report, const analysis::Table& table, const ReportLayout& layout)
      : report_(report), table_(table), shape_(layout.shape) {
    const Outline outline = layout.outline(report, table);
    for (const Outline::Entry& entry : outline.entries) {
      with_latencies_ = with_latencies_ || !entry.row.latencies.empty();
      with_blocks_ = with_blocks_ || entry.row.blocks != 0;
    }
    add_columns();
    add_lines(outline, 0);
  }

  const Grid& grid() const { return grid_; }

 private:
  void add_columns() {
    using enum Grid::Kind;
    const bool by_weight = report_.query.perf_weights && is_hardware(table_.event.source);
    grid_.columns = {{"Share", kNumber},
                     {"", kBar, 3},
                     {by_weight ? "Weight sum" : "Cost", kNumber, 1},
                     {"Samples", kNumber, 4}};
    std::vector<std::string_view> headings;
    for (const analysis::Key* key : report_.query.keys) headings.push_back(key->heading);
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

  Grid::Line figures(const analysis::Totals& totals, size_t depth) const {
    const double share = report_.share(table_, totals);
    const auto cost = static_cast<double>(report_.measure(table_, totals));
    return {{percent(share), bar(share), format_cost(cost, cost_unit(table_.event)),
             format_count(totals.samples)},
            depth};
  }

  void add_lines(const Outline& outline, size_t depth) {
    for (const auto& [row, beneath] : outline.entries) {
      Grid::Line line = figures(row.totals, depth);
      const auto labels =
          std::span(row.labels).last(shape_ == Shape::kFlat ? row.labels.size() : 1);
      line.cells.insert(line.cells.end(), labels.begin(), labels.end());
      add_details(row, depth, line.cells);
      if (shape_ != Shape::kFlat && depth == 0) line.ink = TextStyle::Ink::kBold;
      if (shape_ == Shape::kOverview && depth != 0) line.cells[1].clear();
      grid_.lines.push_back(std::move(line));
      add_lines(beneath, depth + 1);
    }
    if (outline.rest_rows == 0) return;
    Grid::Line line = figures(outline.rest, depth);
    line.cells.push_back(fmt::format("({} more)", format_count(outline.rest_rows)));
    line.ink = TextStyle::Ink::kFaint;
    grid_.lines.push_back(std::move(line));
  }

  void add_details(const Row& row, size_t depth, std::vector<std::string>& cells) const {
    if (with_blocks_) {
      const bool shown = row.blocks != 0 && depth == 0;
      cells.push_back(shown ? format_count(row.blocks) : "");
      cells.push_back(shown ? format_bytes(row.bytes) : "");
    }
    if (row.latencies.empty()) return;
    cells.push_back(fmt::format("{:.0f}", row.mean_latency()));
    for (const double rank : {50, 90, 99}) {
      cells.push_back(std::to_string(row.latencies.percentile(rank)));
    }
  }

  const Report& report_;
  const analysis::Table& table_;
  Shape shape_;
  bool with_latencies_ = false;
  bool with_blocks_ = false;
  Grid grid_;
};

std::string_view why_empty(const Report& report) {
  return report.query.filter.empty()
             ? "No samples; record a longer run, or sample more often with -F."
             : "No sample passes the filter.";
}

}  // namespace

Outline ReportLayout::outline(const Report& report, const analysis::Table& table) const {
  if (shape == Shape::kOverview) return overview_outline(report, table, limits);
  return (shape == Shape::kNested ? analysis::nested_outline : analysis::flat_outline)(
      report, table, limits);
}

std::string report_text(const Report& report, const ReportLayout& layout, const TextStyle& style) {
  std::string out;
  for (const analysis::Table& table : report.tables) {
    if (!out.empty()) out += '\n';
    for (const std::string& line : table_header(report, table)) {
      out += wrap(printable(line), style.columns, "  ");
    }
    if (table.rows.empty()) continue;
    out += '\n' + grid_text(ReportGrid(report, table, layout).grid(), style);
  }
  if (report.samples == 0) out += '\n' + wrap(why_empty(report), style.columns);
  if (!report.notes.empty()) out += '\n';
  for (const std::string& note : report.notes) {
    out += wrap("Note: " + printable(note) + ".", style.columns, "  ");
  }
  return out;
}

std::string report_markdown(const Report& report, const ReportLayout& layout) {
  std::string out;
  for (const analysis::Table& table : report.tables) {
    for (const std::string& line : table_header(report, table)) out += markdown_text(line) + '\n';
    if (!table.rows.empty()) out += '\n' + grid_markdown(ReportGrid(report, table, layout).grid());
    out += '\n';
  }
  if (report.samples == 0) out.append(why_empty(report)).append("\n\n");
  for (const std::string& note : report.notes) out += "Note: " + markdown_text(note) + ".\n\n";
  if (!out.empty()) out.pop_back();
  return out;
}

}  // namespace memprof::render
