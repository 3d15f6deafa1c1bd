// A report for programs: JSON and CSV. Rows are written one at a time, since there may be millions.

#include <algorithm>
#include <iterator>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "render/views/document.h"
#include "render/views/report.h"
#include "render/views/report_header.h"
#include "render/views/stretches.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

std::string losses_json(const Losses& lost) {
  return fmt::format(R"({{"ring": {}, "hardware": {}, "throttled": {}}})", lost.ring, lost.hardware,
                     lost.throttled);
}

class JsonTable {
 public:
  JsonTable(const query::Report& report, const query::Table& table, const Sink& out)
      : report_(report), table_(table), out_(out) {}

  void write(const ReportLayout& layout) {
    const Event& event = table_.event;
    const query::Coverage& known = table_.coverage;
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
    if (layout.shape == ReportLayout::Shape::kFlat) {
      write_flat(cut_rows(report_, table_, layout.limits));
    } else {
      write_nested(layout.outline(report_, table_), std::string(kNewLine));
    }
    out_("}");
  }

 private:
  static constexpr std::string_view kNewLine = "\n   ";

  std::string sums(const query::Totals& totals) const {
    std::string text = fmt::format(R"("samples": {}, "cost": {})", totals.samples, totals.cost);
    if (is_hardware(table_.event.source))
      text += fmt::format(R"(, "weight_sum": {})", totals.weight_sum);
    return text;
  }

  std::string figures(const query::Totals& totals) const {
    return fmt::format(R"({}, "share": {})", sums(totals), report_.share(table_, totals));
  }

  void write_flat(const query::Cut& cut) {
    out_(R"(, "rows": [)");
    if (cut.shown_rows != 0) {
      out_(fmt::format("{}{}}}", kNewLine, open_row(table_.rows[0])));
      const auto append = [&](const query::Row& row, std::string& text) {
        text.append(",").append(kNewLine).append(open_row(row)).append("}");
      };
      write_rows(table_.rows, 1, cut.shown_rows, append, out_);
    }
    close_rows(cut.rest_rows, cut.rest);
  }

  void write_nested(const query::Outline& outline, const std::string& new_line) {
    out_(R"(, "rows": [)");
    std::string_view separator;
    for (const auto& [row, beneath] : outline.entries) {
      out_(fmt::format("{}{}{}", std::exchange(separator, ","), new_line, open_row(row)));
      if (!beneath.entries.empty() || beneath.rest_rows != 0)
        write_nested(beneath, new_line + "  ");
      out_("}");
    }
    close_rows(outline.rest_rows, outline.rest);
  }

  void close_rows(size_t rest_rows, const query::Totals& rest) {
    out_("]");
    if (rest_rows == 0) return;
    out_(fmt::format(R"(, "rest": {{"rows": {}, {}}})", rest_rows, figures(rest)));
  }

  /// All but the closing brace.
  std::string open_row(const query::Row& row) const {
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

  const query::Report& report_;
  const query::Table& table_;
  const Sink& out_;
};

class CsvTable {
 public:
  CsvTable(const query::Report& report, const query::Table& table)
      : report_(report), table_(table), event_(csv_cell(table.event.name)) {}

  void append(const query::Row& row, std::string& out) const {
    out += event_;
    for (const std::string& label : row.labels) out.append(1, ',').append(csv_cell(label));
    fmt::memory_buffer figures;
    const fmt::appender end(figures);
    fmt::format_to(end, FMT_COMPILE(",{},{},{},{},"), row.totals.samples, row.totals.cost,
                   cost_unit(table_.event), report_.share(table_, row.totals));
    if (is_hardware(table_.event.source)) {
      fmt::format_to(end, FMT_COMPILE("{}"), row.totals.weight_sum);
    }
    if (row.blocks != 0) {
      fmt::format_to(end, FMT_COMPILE(",{},{}"), row.blocks, row.bytes);
    } else {
      figures.append(std::string_view(",,"));
    }
    if (!row.latencies.empty()) {
      fmt::format_to(end, FMT_COMPILE(",{},{},{},{},{}\n"), latency_unit_name(table_.event),
                     row.mean_latency(), row.latencies.percentile(50), row.latencies.percentile(90),
                     row.latencies.percentile(99));
    } else {
      figures.append(std::string_view(",,,,,\n"));
    }
    out.append(figures.data(), figures.size());
  }

 private:
  const query::Report& report_;
  const query::Table& table_;
  std::string event_;
};

}  // namespace

void write_report_json(const query::Report& report, const ReportLayout& layout, const Sink& out) {
  const auto name_of = [](const query::Key* key) { return json_string(key->name); };
  out(fmt::format(R"({{"schema": 1, "source": "{}", "sort": {}, "samples": {}, "lost": {}, )"
                  R"("unsampled_ns": {}, "notes": {},)"
                  "\n \"tables\": [",
                  source_name(report.source), json_array(report.query.keys, 0, name_of),
                  report.samples, losses_json(report.lost), report.unsampled_ns,
                  json_array(report.notes, 0, json_string)));
  std::string_view separator = "\n  ";
  for (const query::Table& table : report.tables) {
    out(std::exchange(separator, ",\n  "));
    JsonTable(report, table, out).write(layout);
  }
  out("]}\n");
}

void write_report_csv(const query::Report& report, const query::Limits& limits, const Sink& out) {
  out("event");
  for (const query::Key* key : report.query.keys) out(fmt::format(",{}", key->name));
  out(",samples,cost,unit,share,weight_sum,blocks,bytes,latency_unit,mean,p50,p90,p99\n");
  for (const query::Table& table : report.tables) {
    const CsvTable csv(report, table);
    write_rows(table.rows, 0, cut_rows(report, table, limits).shown_rows,
               std::bind_front(&CsvTable::append, &csv), out);
  }
}

}  // namespace memprof::render
