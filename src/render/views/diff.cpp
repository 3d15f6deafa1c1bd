#include "render/views/diff.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "render/views/rows.h"
#include "render/wording/change.h"
#include "render/wording/notes.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using analysis::Change;
using analysis::Comparison;
using analysis::ComparisonTable;

struct ShownChanges {
  std::vector<const Change*> rows;
  size_t rest_rows = 0;
  double rest_before = 0;
  double rest_after = 0;
};

ShownChanges shown_changes(const ComparisonTable& table, const query::Limits& limits) {
  ShownChanges shown;
  for (const Change& row : table.rows) {
    const bool large = (row.before > 0 && row.before >= limits.least_share * table.total.before) ||
                       row.after >= limits.least_share * table.total.after;
    if (large && shown.rows.size() < limits.top.value_or(SIZE_MAX)) {
      shown.rows.push_back(&row);
    } else {
      ++shown.rest_rows;
      shown.rest_before += row.before;
      shown.rest_after += row.after;
    }
  }
  return shown;
}

/// Adds both sides, and for people "10 ms to 20 ms", if either is known.
void add_sides(Node& node, std::string_view name, std::optional<double> before,
               std::optional<double> after, std::string_view unit) {
  if (!before && !after) return;
  const auto words = [unit](std::optional<double> cost) {
    return cost ? format_cost(*cost, unit) : "N/A";
  };
  Node sides = {{{"before", before}, {"after", after}}};
  node.add(name, sides.show("text", words(before) + " to " + words(after)));
}

void add_change(Node& node, const Change& change, std::string_view unit) {
  node.add("before", {change.before, unit_of_cost(unit)})
      .add("after", {change.after, unit_of_cost(unit)})
      .add("change", change.after - change.before)
      .add("interval", interval_value(change.difference))
      .add("growth", change.before > 0 ? change.after / change.before - 1 : Value())
      .add("growth_interval", interval_value(change.growth))
      .add("significant", change.significant)
      .show("change_text", change_text(change))
      .show("interval_text", interval_text(change, unit));
  add_sides(node, "waiting", change.waiting_before, change.waiting_after, unit);
  if (!change.significant) return;
  const bool worse = change.after > change.before;
  node.show("clearly", worse ? "worse" : "better").ink = worse ? Ink::kRed : Ink::kGreen;
}

std::string table_title(const analysis::ComparisonTable& table) {
  if (!table.work_before || !table.work_after)
    return fmt::format("{}, in {}:", table.event, table.unit);
  return fmt::format("{}{}, in {} for each unit of work ({} before, {} now):",
                     table.region.empty() ? "" : table.region + ", ", table.event, table.unit,
                     format_quantity(*table.work_before), format_quantity(*table.work_after));
}

Node change_row(const query::Keys& keys, const Change& change, std::string_view unit) {
  constexpr std::array<std::string_view, 3> kPresences = {"both", "came", "went"};
  Node row = {{{"keys", labels_node(keys, change.identities)}}};
  if (!change.old_identities.empty()) row.add("old_keys", labels_node(keys, change.old_identities));
  row.add("presence", kPresences.at(static_cast<size_t>(change.presence)));
  add_change(row, change, unit);
  if (change.is_renamed) row.add("renamed", true).show("was", change.old_identities[0].label());
  return row;
}

Node changes_table(const Comparison& comparison, const ComparisonTable& table,
                   const query::Limits& limits) {
  using enum List::Column::Kind;
  const query::Keys& keys = comparison.keys;
  List list = {{{"before", "Before", kNumber},
                {"after", "After", kNumber},
                {"change_text", "Change", kNumber},
                {"interval_text", "95% Interval", kNumber},
                {"clearly", "Clearly", kNumber, 1}}};
  if (table.total.waiting_before || table.total.waiting_after) {
    list.columns.push_back({"waiting.text", "Of which waiting", kNumber, 2});
  }
  for (const query::Key* key : keys) {
    list.columns.push_back({{"keys", key->name}, std::string(key->heading)});
  }
  const auto add_remark = [&](const std::string& label, Node row) {
    row.add("keys", labels_node(keys, label)).audience = Audience::kPeople;
    list.rows.push_back(std::move(row));
  };

  const ShownChanges shown = shown_changes(table, limits);
  if (std::ranges::any_of(shown.rows, &Change::is_renamed))
    list.columns.push_back({"was", "Renamed from"});
  for (const Change* row : shown.rows) list.rows.push_back(change_row(keys, *row, table.unit));
  const Node rest = {.entries = {{"rows", shown.rest_rows},
                                 {"before", {shown.rest_before, unit_of_cost(table.unit)}},
                                 {"after", {shown.rest_after, unit_of_cost(table.unit)}}},
                     .ink = Ink::kFaint};
  if (shown.rest_rows != 0) add_remark("[" + counted(shown.rest_rows, "more row") + "]", rest);
  Node node = {{{"event", table.event}, {"unit", table.unit}}};
  add_change(node, table.total, table.unit);
  add_remark("[total]", node);

  if (table.work_after)
    node.add("region", text_or_null(table.region))
        .add("work", Node{{{"before", table.work_before}, {"after", table.work_after}}});
  if (comparison.tables.size() > 1 || table.work_after) node.say(Paragraph{{table_title(table)}});
  node.add("rows", std::move(list));
  if (shown.rest_rows != 0) node.add("rest", rest);
  add_sides(node, "faults", table.faults_before, table.faults_after, "ns");
  if (std::max(table.faults_before, table.faults_after) > table.total.after / 50) {
    const std::string times = text_for_people(*Path("faults.text").in(node));
    node.say(Paragraph{{"Page faults, which are not part of the cost: " + times + "."}});
  }
  return node;
}

Node side_node(const Comparison::Side& side) {
  return {{{"name", side.name}, {"source", source_name(side.source)}, {"runs", side.runs}}};
}

}  // namespace

Result diff_result(const Comparison& comparison, const query::Limits& limits) {
  const auto table_node = [&](const ComparisonTable& table) {
    return changes_table(comparison, table, limits);
  };
  Result result = versioned_result();
  result.root.add("sort", array_of(comparison.keys, &query::Key::name))
      .add("base", side_node(comparison.before))
      .add("new", side_node(comparison.after))
      .add("warnings", array_of(warning_sentences(comparison)))
      .add("notes", array_of(note_sentences(comparison)))
      .say(Paragraph{diff_header(comparison)})
      .add("tables", list_of(comparison.tables, table_node));
  for (const std::string& note : note_sentences(comparison)) result.root.say(Paragraph{{note}});

  result.sheet = {{"tables", "rows"}, {"tables.event"}};
  auto& columns = result.sheet.columns;
  for (const query::Key* key : comparison.keys) columns.emplace_back(Path("keys", key->name));
  columns.insert(columns.end(),
                 {"presence", "before", "after", "tables.unit", "change", "interval.low",
                  "interval.high", "significant", Sheet::Column("waiting.before", "waiting_before"),
                  Sheet::Column("waiting.after", "waiting_after"), "tables.region"});
  return result;
}

Value interval_value(const std::optional<analysis::Interval>& interval) {
  if (!interval || !std::isfinite(interval->high)) return {};
  return Node{{{"low", interval->low}, {"high", interval->high}}};
}

}  // namespace memprof::render
