#include "render/views/report.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/share.h"
#include "base/text.h"
#include "render/views/stretches.h"
#include "render/wording/names.h"
#include "render/wording/notes.h"
#include "render/wording/table_header.h"

namespace memprof::render {
namespace {

using query::Outline;
using query::Report;
using query::Row;

/// A flat table holds this many rows, which set its widths. The others are made as they are
/// printed.
constexpr size_t kHeldRows = 2000;

Node losses_node(const Losses& lost) {
  return {{{"ring", lost.ring}, {"hardware", lost.hardware}, {"throttled", lost.throttled}}};
}

/// Turns the rows of one table into a list.
class ReportRows {
 public:
  ReportRows(const Report& report, const query::Table& table, ReportShape::Kind kind)
      : report_(&report), table_(&table), kind_(kind), unit_(cost_unit(table.event)) {}

  /// Adds "rows" to the node, and "rest" if the limits leave some out.
  void add_to(Node& node, const query::Limits& limits) const {
    if (kind_ == ReportShape::Kind::kFlat)
      return add_flat(node, cut_rows(*report_, *table_, limits));
    const Outline outline = kind_ == ReportShape::Kind::kOverview
                                ? overview_outline(*report_, *table_, limits)
                                : nested_outline(*report_, *table_, limits);
    bool with_blocks = false;
    bool with_latencies = false;
    for (const Outline::Entry& entry : outline.entries) {
      with_blocks = with_blocks || entry.row.blocks != 0;
      with_latencies = with_latencies || !entry.row.latencies.empty();
    }
    add_outline(node, outline, columns(with_blocks, with_latencies));
  }

  void add_sums(Node& node, const query::Totals& totals) const {
    node.add("samples", {totals.samples, Unit::kCount}).add("cost", cost_value(totals.cost, unit_));
    if (is_hardware(table_->event.source)) {
      node.add("weight_sum", cost_value(totals.weight_sum, unit_));
    }
  }

 private:
  void add_flat(Node& node, const query::Cut& cut) const {
    const query::Rows& rows = table_->rows;
    const auto any_shown = [&](const auto& holds) {
      size_t row = 0;
      while (row < cut.shown_rows && !holds(row)) ++row;
      return row < cut.shown_rows;
    };
    List list = {columns(
        rows.names_sites() && any_shown([&](size_t r) { return rows.allocated(r).blocks != 0; }),
        table_->totals.latency_sum != 0 &&
            any_shown([&](size_t r) { return rows.totals(r).latency_sum != 0; }))};
    for (const Row& row : rows.first(std::min(cut.shown_rows, kHeldRows))) {
      describe(row, list.rows.emplace_back());
    }
    if (cut.shown_rows > kHeldRows) {
      list.more = [*this, cut](const RowPrinter& print, const Emit& emit) {
        emit_later_rows(cut, print, emit);
      };
    }
    add_list(node, std::move(list), cut.rest_rows, cut.rest);
  }

  void emit_later_rows(const query::Cut& cut, const RowPrinter& print, const Emit& emit) const {
    const auto append = [&](const Row& row, std::string& text) {
      thread_local Node node;
      node.entries.clear();
      describe(row, node);
      print(node, text);
    };
    write_rows(table_->rows, kHeldRows, cut.shown_rows, append, emit);
    std::string last;
    if (cut.rest_rows != 0) print(rest_row(cut.rest_rows, cut.rest), last);
    emit(last);
  }

  std::string outline_label(const Row& row) const {
    const std::vector<query::Identity>& path = row.identities;
    if (kind_ != ReportShape::Kind::kOverview || path.size() != query::kOverviewKeyCount) {
      return path.back().label();
    }
    return (table_->event.has_addresses ? "at " : "") + code_text(path[2], path[3]);
  }

  /// Only the top level has columns.
  void add_outline(Node& node, const Outline& outline, std::vector<List::Column> columns) const {
    List list = {std::move(columns)};
    for (const auto& [row, beneath] : outline.entries) {
      Node& entry = list.rows.emplace_back();
      describe(row, entry);
      entry.show("label", outline_label(row));
      if (!list.columns.empty()) entry.ink = Ink::kBold;
      if (!beneath.entries.empty() || beneath.rest_rows != 0) add_outline(entry, beneath, {});
    }
    add_list(node, std::move(list), outline.rest_rows, outline.rest);
  }

  void add_list(Node& node, List list, size_t rest_rows, const query::Totals& rest) const {
    if (rest_rows != 0 && !list.more) list.rows.push_back(rest_row(rest_rows, rest));
    node.add("rows", std::move(list));
    if (rest_rows == 0) return;
    Node sums = {{{"rows", rest_rows}}};
    add_figures(sums, rest);
    node.add("rest", std::move(sums));
  }

  Node rest_row(size_t rows, const query::Totals& totals) const {
    const std::string label = fmt::format("({} more)", format_count(rows));
    Node row = {{{"label", label}, {"keys", labels_node(report_->query.keys, label)}},
                Audience::kPeople,
                Ink::kFaint};
    add_figures(row, totals);
    return row;
  }

  void add_figures(Node& node, const query::Totals& totals) const {
    add_sums(node, totals);
    node.add("share", {report_->share(*table_, totals), Unit::kShare});
  }

  void describe(const Row& row, Node& node) const {
    node.add("keys", labels_node(report_->query.keys, row.identities));
    add_figures(node, row.totals);
    if (row.blocks != 0) {
      node.add("blocks", {row.blocks, Unit::kCount}).add("bytes", {row.bytes, Unit::kBytes});
    }
    if (row.latencies.empty()) return;
    node.add("latency", Node{{{"unit", latency_unit_name(table_->event)},
                              {"mean", row.mean_latency()},
                              {"p50", row.latencies.percentile(50)},
                              {"p90", row.latencies.percentile(90)},
                              {"p99", row.latencies.percentile(99)}}});
  }

  std::vector<List::Column> columns(bool with_blocks, bool with_latencies) const {
    using enum List::Column::Kind;
    if (table_->rows.empty()) return {};
    const Event& event = table_->event;
    const bool by_weight = report_->query.perf_weights && is_hardware(event.source);
    std::vector<List::Column> all = {
        {"share", "Share", kNumber},
        {"share", "", kBar, 3, kind_ == ReportShape::Kind::kOverview},
        {by_weight ? "weight_sum" : "cost", by_weight ? "Weight sum" : "Cost", kNumber, 1},
        {"samples", "Samples", kNumber, 4}};
    if (kind_ == ReportShape::Kind::kFlat) {
      for (const query::Key* key : report_->query.keys) {
        all.push_back({{"keys", key->name}, std::string(key->heading)});
      }
    } else if (kind_ == ReportShape::Kind::kNested) {
      all.push_back({"label", joined_headings(report_->query.keys)});
    } else {
      all.push_back({"label", event.has_addresses ? "Object / field / code" : "Code"});
    }
    if (with_blocks) {
      all.push_back({"blocks", "Blocks", kNumber, 5, true});
      all.push_back({"bytes", "Bytes", kNumber, 2, true});
    }
    if (with_latencies) {
      const bool in_cycles = event.latency_unit == LatencyUnit::kCycles;
      all.insert(all.end(), {{"latency.mean", in_cycles ? "Mean cyc" : "Mean ns", kNumber},
                             {"latency.p50", "p50", kNumber, 2},
                             {"latency.p90", "p90", kNumber, 2},
                             {"latency.p99", "p99", kNumber, 2}});
    }
    return all;
  }

  const Report* report_;
  const query::Table* table_;
  ReportShape::Kind kind_;
  std::string_view unit_;
};

Node open_table(const Report& report, const query::Table& table) {
  Node node = {{{"event", table.event.name}, {"unit", cost_unit(table.event)}}};
  node.say(Paragraph{table_header(report, table)});
  return node;
}

Node report_table(const Report& report, const query::Table& table, const ReportShape& shape) {
  const Event& event = table.event;
  const query::Coverage& known = table.coverage;
  const ReportRows rows(report, table, shape.kind);
  Node node = open_table(report, table);
  rows.add_sums(node, table.totals);
  node.add("lost", losses_node(event.lost));
  node.add("addresses", Node{{{"exact", known.exact},
                              {"inferred", known.inferred},
                              {"none", known.none},
                              {"no_access", known.no_access}}});
  if (is_hardware(event.source)) {
    node.add("exact_ip", known.exact_ip).add("ldlat", event.latency_threshold);
  }
  if (event.latency_unit == LatencyUnit::kProbedNs) {
    node.add("probe",
             Node{{{"load_cost", known.load_cost}, {"measured_cost", known.measured_cost}}});
  }
  rows.add_to(node, shape.limits);
  return node;
}

Sheet report_sheet(const query::Keys& keys) {
  Sheet sheet = {{"tables", "rows"}, {"tables.event"}};
  for (const query::Key* key : keys) sheet.columns.emplace_back(Path("keys", key->name));
  sheet.columns.insert(sheet.columns.end(),
                       {"samples", "cost", "tables.unit", "share", "weight_sum", "blocks", "bytes",
                        Sheet::Column("latency.unit", "latency_unit"), "latency.mean",
                        "latency.p50", "latency.p90", "latency.p99"});
  return sheet;
}

}  // namespace

Result report_result(const Report& report, const ReportShape& shape) {
  // The default report is a screenful wherever it goes; --sort gives whole names in a pipe.
  constexpr size_t kOverviewColumns = 120;
  const std::vector<std::string> notes = note_sentences(report);
  Result result = versioned_result();
  result.sheet = report_sheet(report.query.keys);
  if (shape.kind == ReportShape::Kind::kOverview) result.default_columns = kOverviewColumns;
  const auto table_node = [&](const query::Table& table) {
    return report_table(report, table, shape);
  };
  result.root.add("source", source_name(report.source))
      .add("sort", array_of(report.query.keys, &query::Key::name))
      .add("samples", report.samples)
      .add("lost", losses_node(report.lost))
      .add("unsampled_ns", report.unsampled_ns)
      .add("notes", array_of(notes))
      .add("tables", list_of(report.tables, table_node));
  if (report.samples == 0) result.root.say(Paragraph{{why_empty(report)}});
  for (const std::string& note : notes) result.root.say(Paragraph{{"Note: " + note + "."}});
  return result;
}

Result result_by_table(const Report& report, const std::function<void(size_t, Node&)>& fill) {
  List tables;
  for (const query::Table& table : report.tables) {
    Node& node = tables.rows.emplace_back(open_table(report, table));
    node.add("samples", table.totals.samples).add("cost", table.totals.cost);
    fill(tables.rows.size() - 1, node);
  }
  Result result = versioned_result();
  result.root.add("source", source_name(report.source)).add("tables", std::move(tables));
  return result;
}

Node& add_cost(Node& node, uint64_t samples, uint64_t cost, uint64_t whole) {
  const Value share = {share_of(cost, whole), Unit::kShare};
  node.add("samples", samples).add("cost", cost).add("share", share);
  return samples != 0 ? node.show("sampled_share", share) : node;
}

Node labels_node(const query::Keys& keys, std::span<const query::Identity> identities) {
  Node node;
  node.entries.reserve(identities.size());
  for (size_t k = 0; k < identities.size(); ++k) node.add(keys[k]->name, identities[k].label());
  return node;
}

Node labels_node(const query::Keys& keys, const std::string& remark) {
  return Node().add(keys.front()->name, remark);
}

}  // namespace memprof::render
