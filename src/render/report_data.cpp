// A report for programs: JSON and CSV. Rows are written one at a time, since there may be millions.

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "base/parallel.h"
#include "render/escape.h"
#include "render/report.h"
#include "render/report_header.h"

namespace memprof::render {
namespace {

std::string losses_json(const Losses& lost) {
  return fmt::format(R"({{"ring": {}, "hardware": {}, "throttled": {}}})", lost.ring, lost.hardware,
                     lost.throttled);
}

template <class Items, class Text>
std::string strings_json(const Items& items, const Text& text_of) {
  std::vector<std::string> strings;
  strings.reserve(items.size());
  for (const auto& item : items) strings.push_back(json_string(std::invoke(text_of, item)));
  return fmt::format("[{}]", fmt::join(strings, ", "));
}

class JsonTable {
 public:
  JsonTable(const analysis::Report& report, const analysis::Table& table, const Sink& out)
      : report_(report), table_(table), out_(out) {}

  void write(const analysis::Outline& outline) {
    const Event& event = table_.event;
    const analysis::Coverage& known = table_.coverage;
    out_(fmt::format(R"({{"event": {}, "unit": "{}", {}, "lost": {})", json_string(event.name),
                     cost_unit(event), sums(table_.totals), losses_json(event.lost)));
    out_(fmt::format(
        R"(, "addresses": {{"exact": {}, "inferred": {}, "none": {}, "no_access": {}}})",
        known.exact, known.inferred, known.none, known.no_access));
    if (is_hardware(event.source)) {
      out_(
          fmt::format(R"(, "exact_ip": {}, "ldlat": {})", known.exact_ip, event.latency_threshold));
    }
    if (event.latency_unit == LatencyUnit::kProbedNs) {
      out_(fmt::format(R"(, "probe": {{"load_cost": {}, "measured_cost": {}}})", known.load_cost,
                       known.measured_cost));
    }
    write_rows(outline, "\n   ");
    out_("}");
  }

 private:
  std::string sums(const analysis::Totals& totals) const {
    std::string text = fmt::format(R"("samples": {}, "cost": {})", totals.samples, totals.cost);
    if (is_hardware(table_.event.source))
      text += fmt::format(R"(, "weight_sum": {})", totals.weight_sum);
    return text;
  }

  std::string figures(const analysis::Totals& totals) const {
    return fmt::format(R"({}, "share": {})", sums(totals), report_.share(table_, totals));
  }

  void write_rows(const analysis::Outline& outline, const std::string& new_line) {
    out_(R"(, "rows": [)");
    std::string_view separator;
    for (const auto& [row, beneath] : outline.entries) {
      out_(fmt::format("{}{}{}", std::exchange(separator, ","), new_line, open_row(row)));
      if (!beneath.entries.empty() || beneath.rest_rows != 0) write_rows(beneath, new_line + "  ");
      out_("}");
    }
    out_("]");
    if (outline.rest_rows == 0) return;
    out_(fmt::format(R"(, "rest": {{"rows": {}, {}}})", outline.rest_rows, figures(outline.rest)));
  }

  /// All but the closing brace.
  std::string open_row(const analysis::Row& row) const {
    std::string text = R"({"keys": {)";
    auto end = std::back_inserter(text);
    for (size_t k = 0; k < row.labels.size(); ++k) {
      fmt::format_to(end, R"({}"{}": {})", k == 0 ? "" : ", ", report_.query.keys[k]->name,
                     json_string(row.labels[k]));
    }
    fmt::format_to(end, "}}, {}", figures(row.totals));
    if (row.blocks != 0)
      fmt::format_to(end, R"(, "blocks": {}, "bytes": {})", row.blocks, row.bytes);
    if (!row.latencies.empty()) {
      fmt::format_to(
          end, R"(, "latency": {{"unit": "{}", "mean": {}, "p50": {}, "p90": {}, "p99": {}}})",
          latency_unit_name(table_.event), row.mean_latency(), row.latencies.percentile(50),
          row.latencies.percentile(90), row.latencies.percentile(99));
    }
    return text;
  }

  const analysis::Report& report_;
  const analysis::Table& table_;
  const Sink& out_;
};

std::string csv_line(const analysis::Report& report, const analysis::Table& table,
                     const analysis::Row& row) {
  std::string line = csv_cell(table.event.name);
  line.reserve(256);
  auto end = std::back_inserter(line);
  for (const std::string& label : row.labels) line.append(",").append(csv_cell(label));
  fmt::format_to(end, ",{},{},{},{},", row.totals.samples, row.totals.cost, cost_unit(table.event),
                 report.share(table, row.totals));
  if (is_hardware(table.event.source)) line += std::to_string(row.totals.weight_sum);
  line += row.blocks != 0 ? fmt::format(",{},{}", row.blocks, row.bytes) : ",,";
  if (row.latencies.empty()) return std::move(line) + ",,,,,\n";
  fmt::format_to(end, ",{},{},{},{},{}\n", latency_unit_name(table.event), row.mean_latency(),
                 row.latencies.percentile(50), row.latencies.percentile(90),
                 row.latencies.percentile(99));
  return line;
}

/// Threads format a stretch of rows each, and the stretches are then written in order.
void write_csv_rows(const analysis::Report& report, const analysis::Table& table,
                    std::span<const analysis::Row> rows, const Sink& out) {
  constexpr size_t kStretchRows = 1024;
  const size_t workers = worker_count();
  std::vector<std::string> stretches(8 * workers);
  while (!rows.empty()) {
    const size_t taken = std::min(rows.size(), stretches.size() * kStretchRows);
    const size_t count = (taken + kStretchRows - 1) / kStretchRows;
    parallel_for(count, workers, [&](size_t /*worker*/, size_t stretch) {
      stretches[stretch].clear();
      const size_t end = std::min(taken, (stretch + 1) * kStretchRows);
      for (size_t r = stretch * kStretchRows; r < end; ++r) {
        stretches[stretch] += csv_line(report, table, rows[r]);
      }
    });
    for (const std::string& stretch : std::span(stretches).first(count)) out(stretch);
    rows = rows.subspan(taken);
  }
}

}  // namespace

void write_report_json(const analysis::Report& report, const ReportLayout& layout,
                       const Sink& out) {
  out(fmt::format(R"({{"schema": 1, "source": "{}", "sort": {}, "samples": {}, "lost": {}, )"
                  R"("unsampled_ns": {}, "notes": {},)"
                  "\n \"tables\": [",
                  source_name(report.source), strings_json(report.query.keys, &analysis::Key::name),
                  report.samples, losses_json(report.lost), report.unsampled_ns,
                  strings_json(report.notes, std::identity())));
  std::string_view separator = "\n  ";
  for (const analysis::Table& table : report.tables) {
    out(std::exchange(separator, ",\n  "));
    JsonTable(report, table, out).write(layout.outline(report, table));
  }
  out("]}\n");
}

void write_report_csv(const analysis::Report& report, const analysis::Limits& limits,
                      const Sink& out) {
  out("event");
  for (const analysis::Key* key : report.query.keys) out(fmt::format(",{}", key->name));
  out(",samples,cost,unit,share,weight_sum,blocks,bytes,latency_unit,mean,p50,p90,p99\n");
  for (const analysis::Table& table : report.tables) {
    const auto shown = [&](const analysis::Row& row) {
      return report.share(table, row.totals) >= limits.least_share;
    };
    const size_t count = std::ranges::partition_point(table.rows, shown) - table.rows.begin();
    write_csv_rows(report, table,
                   std::span(table.rows).first(std::min(count, limits.top.value_or(count))), out);
  }
}

}  // namespace memprof::render
