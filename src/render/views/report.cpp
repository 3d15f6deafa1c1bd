#include "render/views/report.h"

#include <algorithm>

#include "base/share.h"
#include "render/views/advice.h"
#include "render/wording/notes.h"
#include "render/wording/table_header.h"
#include "render/wording/waiting.h"

namespace memprof::render {
namespace {

using query::Report;

Node losses_node(const Losses& lost, Source source) {
  Node node = {{{"ring", lost.ring}, {"hardware", lost.hardware}, {"throttled", lost.throttled}}};
  if (source == Source::kSpe) node.add("gaps", lost.gaps).add("collisions", lost.collisions);
  return node;
}

/// The verdict, which comes before anything else that people are told of a table.
void add_bottleneck(Node& node, const Report& report, const query::Table& table,
                    const Explanation& explanation) {
  const analysis::TimeSplit split = analysis::split_time(report, table);
  node.add("bound", bottleneck_name(split.bottleneck))
      .add("waiting_cost", table.totals.waiting_cost)
      .add("unjudged_cost", table.totals.unjudged_cost)
      .add("fault_cost", table.totals.fault_cost);
  const Source source = table.event.source;
  if (table.totals.samples == 0 || !(samples_time(source) || is_hardware(source))) return;
  if (split.is_beside_time && split.has_few_samples) return;
  const auto& functions = explanation.functions;
  const query::Table* busiest =
      functions ? &functions->tables[&table - report.tables.data()] : nullptr;
  node.say(Paragraph{{bottleneck_sentences(table, split, busiest)}, Ink::kBold});
}

void add_header(Node& node, const Report& report, const query::Table& table) {
  node.add("event", table.event.name)
      .add("unit", cost_unit(table.event))
      .add("samples", table.totals.samples)
      .add("cost", table.totals.cost);
  node.say(Paragraph{table_header(report, table)});
}

/// How the objects that wait longest are used. Programs are told of all that are shown.
void add_uses(Node& node, const Report& report, const query::Table& table, const ReportShape& shape,
              const Explanation& explanation) {
  constexpr size_t kExplainedObjects = 4;
  constexpr double kLeastExplainedShare = 0.03;
  if (explanation.uses.empty() || !samples_time(table.event.source)) return;
  std::vector<query::Row> objects = roll_up(table.rows.all(), 1);
  report.rank(table, objects);
  List list;
  Paragraph reasons = {.unrelated = true};
  for (const query::Row& row : first_of(objects, shape.limits.top.value_or(SIZE_MAX))) {
    const auto found = explanation.uses.find(row.identities[0]);
    if (found == explanation.uses.end()) continue;
    const analysis::ObjectUse& use = found->second;
    list.rows.push_back({{{report.query.keys.front()->name, row.identities[0].label()},
                          {"pattern", pattern_label(use.pattern, use.stride)},
                          {"footprint", use.footprint},
                          {"level", use.footprint ? level_name(use.level) : Value()},
                          {"tlb_reach", use.tlb_reach},
                          {"bytes_of_a_line", use.bytes_of_a_line},
                          {"huge_page_share", use.huge_page_share},
                          {"straddling_share", use.straddling_share}}});
    const double notable = std::max(static_cast<double>(row.totals.waiting_cost),
                                    use.straddling_share * static_cast<double>(row.totals.cost));
    if (notable >= kLeastExplainedShare * static_cast<double>(table.totals.cost) &&
        reasons.sentences.size() < kExplainedObjects) {
      reasons.sentences.push_back(row.identities[0].label() + ": " + use_sentence(use));
    }
  }
  node.add("objects", std::move(list));
  if (!reasons.sentences.empty()) node.say(std::move(reasons));
}

Node report_table(const Report& report, const query::Table& table, const ReportShape& shape,
                  const Explanation& explanation) {
  const Event& event = table.event;
  const query::Coverage& known = table.coverage;
  Node node;
  if (report.query.with_waiting) add_bottleneck(node, report, table, explanation);
  add_header(node, report, table);
  node.add("lost", losses_node(event.lost, event.source));
  node.add("addresses", Node{{{"exact", known.exact},
                              {"inferred", known.inferred},
                              {"none", known.none},
                              {"no_access", known.no_access}}});
  if (is_hardware(event.source)) {
    node.add("weight_sum", table.totals.weight_sum)
        .add("exact_ip", known.exact_ip)
        .add("ldlat", event.latency_threshold);
  }
  if (event.latency_unit == LatencyUnit::kProbedNs) {
    node.add("probe",
             Node{{{"load_cost", known.load_cost}, {"measured_cost", known.measured_cost}}});
  }
  add_rows(node, report, table, shape);
  add_uses(node, report, table, shape, explanation);
  return node;
}

Sheet report_sheet(const query::Keys& keys) {
  Sheet sheet = {{"tables", "rows"}, {"tables.event"}};
  for (const query::Key* key : keys) sheet.columns.emplace_back(Path("keys", key->name));
  sheet.columns.insert(
      sheet.columns.end(),
      {"samples", "cost", "tables.unit", "share", "weight_sum", "blocks", "bytes",
       Sheet::Column("latency.unit", "latency_unit"), "latency.mean", "latency.p50", "latency.p90",
       "latency.p99", "waiting_cost", "unjudged_cost", "fault_cost"});
  return sheet;
}

}  // namespace

Result report_result(const Report& report, const ReportShape& shape,
                     const Explanation& explanation) {
  // The default report is a screenful wherever it goes; --sort gives whole names in a pipe.
  constexpr size_t kOverviewColumns = 120;
  const std::vector<std::string> notes = note_sentences(report);
  Result result = versioned_result();
  result.sheet = report_sheet(report.query.keys);
  if (shape.kind == ReportShape::Kind::kOverview) result.default_columns = kOverviewColumns;
  const auto table_node = [&](const query::Table& table) {
    return report_table(report, table, shape, explanation);
  };
  result.root.add("source", source_name(report.source))
      .add("sort", array_of(report.query.keys, &query::Key::name))
      .add("samples", report.samples)
      .add("lost", losses_node(report.lost, report.source))
      .add("unsampled_ns", report.unsampled_ns)
      .add("unfollowed_blocks", report.unfollowed_blocks)
      .add("notes", array_of(notes))
      .add("tables", list_of(report.tables, table_node));
  if (report.samples == 0) result.root.say(Paragraph{{why_empty(report)}});
  Paragraph paragraph = {.unrelated = true};
  for (const std::string& note : notes) paragraph.sentences.push_back("Note: " + note + ".");
  if (!notes.empty()) result.root.say(std::move(paragraph));
  say_best_advice(result.root, explanation.advising, report);
  return result;
}

Result result_by_table(const Report& report, const std::function<void(size_t, Node&)>& fill) {
  List tables;
  for (const query::Table& table : report.tables) {
    Node& node = tables.rows.emplace_back();
    add_header(node, report, table);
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

}  // namespace memprof::render
