#include "render/views/rows.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/share.h"
#include "base/text.h"
#include "render/views/callers.h"
#include "render/views/stretches.h"
#include "render/wording/names.h"
#include "render/wording/table_header.h"
#include "render/writers/node_filler.h"

namespace memprof::render {
namespace {

using query::Outline;
using query::Report;
using query::Row;

/// A flat table holds this many rows, which set its widths. The others are made as they are
/// printed.
constexpr size_t kHeldRows = 2000;

void fill_labels(Node& node, const query::Keys& keys, std::span<const query::Identity> identities) {
  NodeFiller filler(node);
  for (size_t k = 0; k < identities.size(); ++k) {
    filler.next<std::string>(keys[k]->name) = identities[k].label();
  }
}

/// Turns the rows of one table into a list.
class ReportRows {
 public:
  ReportRows(const Report& report, const query::Table& table, const ReportShape& shape)
      : report_(&report),
        table_(&table),
        kind_(shape.kind),
        least_share_(shape.limits.least_share),
        callers_(shape.callers.empty() ? nullptr : &shape.callers[&table - report.tables.data()]),
        unit_(unit_of_cost(cost_unit(table.event))) {}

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
      add_callers_of(row, list.rows.back());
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
      describe(row, node);
      add_callers_of(row, node);
      print(node, text);
      if (callers_ != nullptr) node = {};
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
      add_callers_of(row, entry);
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

  void fill_figures(NodeFiller& filler, const query::Totals& totals) const {
    filler.next<uint64_t>("samples", Unit::kCount) = totals.samples;
    filler.next<uint64_t>("cost", unit_) = totals.cost;
    if (is_hardware(table_->event.source))
      filler.next<uint64_t>("weight_sum", unit_) = totals.weight_sum;
    filler.next<double>("share", Unit::kShare) = report_->share(*table_, totals);
    if (!report_->query.with_waiting) return;
    filler.next<uint64_t>("waiting_cost", unit_) = totals.waiting_cost;
    filler.next<uint64_t>("unjudged_cost", unit_) = totals.unjudged_cost;
    filler.next<uint64_t>("fault_cost", Unit::kDuration) = totals.fault_cost;
    if (!report_->ranks_by_waiting(*table_)) return;
    filler.next<double>("lost_share", Unit::kShare) = share_of(
        totals.waiting_cost + totals.fault_cost, table_->totals.cost + table_->totals.fault_cost);
  }

  void add_figures(Node& node, const query::Totals& totals) const {
    NodeFiller filler(node, node.entries.size());
    fill_figures(filler, totals);
  }

  void add_callers_of(const Row& row, Node& node) const {
    if (callers_ == nullptr) return;
    const auto tree = callers_->find(row.identities);
    if (tree == callers_->end()) return;
    const double least_cost = least_share_ * static_cast<double>(table_->totals.cost);
    add_callers(node, tree->second,
                {report_->query.keys,
                 [this](Node& line, const query::Totals& totals) { add_figures(line, totals); },
                 static_cast<uint64_t>(least_cost)});
  }

  /// Overwrites `node`.
  void describe(const Row& row, Node& node) const {
    NodeFiller filler(node);
    fill_labels(filler.next<Node>("keys"), report_->query.keys, row.identities);
    fill_figures(filler, row.totals);
    if (row.blocks != 0) {
      filler.next<uint64_t>("blocks", Unit::kCount) = row.blocks;
      filler.next<uint64_t>("bytes", Unit::kBytes) = row.bytes;
    }
    if (row.latencies.empty()) return;
    NodeFiller latency(filler.next<Node>("latency"));
    latency.next<std::string>("unit") = latency_unit_name(table_->event);
    latency.next<double>("mean") = row.mean_latency();
    latency.next<uint64_t>("p50") = row.latencies.percentile(50);
    latency.next<uint64_t>("p90") = row.latencies.percentile(90);
    latency.next<uint64_t>("p99") = row.latencies.percentile(99);
  }

  std::vector<List::Column> figure_columns() const {
    using enum List::Column::Kind;
    const query::Totals& whole = table_->totals;
    const bool by_weight = report_->query.perf_weights && is_hardware(table_->event.source);
    const bool by_waiting = report_->ranks_by_waiting(*table_);
    const char* share = by_waiting ? "lost_share" : "share";
    std::vector<List::Column> all = {{share, by_waiting ? "Lost" : "Share", kNumber},
                                     {share, "", kBar, 3, kind_ == ReportShape::Kind::kOverview}};
    const List::Column cost = {by_weight ? "weight_sum" : "cost", by_weight ? "Weight sum" : "Cost",
                               kNumber, 1};
    if (!by_waiting) all.push_back(cost);
    if (report_->query.with_waiting && whole.unjudged_cost != whole.cost) {
      all.push_back({"waiting_cost", "Waiting", kNumber, by_waiting ? 0 : 1});
      if (whole.unjudged_cost > whole.cost / 20)
        all.push_back({"unjudged_cost", "Unjudged", kNumber, 2});
    }
    if (whole.fault_cost > whole.cost / 50) all.push_back({"fault_cost", "Faults", kNumber, 1});
    if (by_waiting) all.push_back(cost);
    all.push_back({"samples", "Samples", kNumber, 4});
    return all;
  }

  std::vector<List::Column> columns(bool with_blocks, bool with_latencies) const {
    using enum List::Column::Kind;
    if (table_->rows.empty()) return {};
    const Event& event = table_->event;
    std::vector<List::Column> all = figure_columns();
    if (kind_ == ReportShape::Kind::kFlat) {
      for (const query::Key* key : report_->query.keys) {
        all.push_back({{"keys", key->name}, std::string(key->heading)});
      }
    } else if (kind_ == ReportShape::Kind::kNested) {
      all.push_back({"label", joined_headings(report_->query.keys)});
    } else {
      all.push_back({"label", event.has_addresses ? "Variable / part / code" : "Code"});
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
  double least_share_;
  const analysis::CallerTrees* callers_;
  Unit unit_;
};

}  // namespace

void add_rows(Node& node, const Report& report, const query::Table& table,
              const ReportShape& shape) {
  ReportRows(report, table, shape).add_to(node, shape.limits);
}

Node labels_node(const query::Keys& keys, std::span<const query::Identity> identities) {
  Node node;
  fill_labels(node, keys, identities);
  return node;
}

Node labels_node(const query::Keys& keys, const std::string& remark) {
  return Node().add(keys.front()->name, remark);
}

}  // namespace memprof::render
