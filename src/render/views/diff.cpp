#include "render/views/diff.h"

#include <cmath>

#include <fmt/format.h>

#include "base/text.h"
#include "render/writers/escape.h"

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

std::string signed_cost(double cost, std::string_view unit) {
  return (cost < 0 ? "-" : "+") + format_cost(std::abs(cost), unit);
}

std::string_view presence_name(const Change& change) {
  constexpr std::array<std::string_view, 3> kNames = {"both", "came", "went"};
  return kNames.at(static_cast<size_t>(change.presence));
}

Grid::Line change_line(const Change& change, std::string_view unit) {
  const bool worse = change.after > change.before;
  Grid::Line line = {{format_cost(change.before, unit), format_cost(change.after, unit),
                      change_text(change), interval_text(change, unit), ""}};
  if (change.significant) {
    line.cells.back() = worse ? "worse" : "better";
    line.ink = worse ? TextStyle::Ink::kRed : TextStyle::Ink::kGreen;
  }
  line.cells.insert(line.cells.end(), change.labels.begin(), change.labels.end());
  return line;
}

Grid diff_grid(const Comparison& comparison, const ComparisonTable& table,
               const query::Limits& limits) {
  using enum Grid::Kind;
  Grid grid = {{{"Before", kNumber},
                {"After", kNumber},
                {"Change", kNumber},
                {"95% Interval", kNumber},
                {"Clearly", kNumber, 1}}};
  for (const query::Key* key : comparison.keys) grid.columns.push_back({std::string(key->heading)});
  const ShownChanges shown = shown_changes(table, limits);
  for (const Change* row : shown.rows) grid.lines.push_back(change_line(*row, table.unit));
  if (shown.rest_rows != 0) {
    grid.lines.push_back(
        {{format_cost(shown.rest_before, table.unit), format_cost(shown.rest_after, table.unit), "",
          "", "", fmt::format("[{}]", counted(shown.rest_rows, "more row"))},
         0,
         TextStyle::Ink::kFaint});
  }
  grid.lines.push_back(change_line(table.total, table.unit));
  grid.lines.back().cells.emplace_back("[total]");
  return grid;
}

template <class Prose, class Draw>
std::string diff_for_people(const Comparison& comparison, const query::Limits& limits,
                            const Prose& prose, const Draw& draw) {
  std::string out;
  for (const std::string& line : diff_header(comparison)) out += prose(line) + "\n";
  for (const ComparisonTable& table : comparison.tables) {
    if (comparison.tables.size() > 1)
      out += "\n" + prose(fmt::format("{}, in {}:", table.event, table.unit)) + "\n";
    out += "\n" + draw(diff_grid(comparison, table, limits));
  }
  for (const std::string& note : comparison.notes) out += "\n" + prose(note) + "\n";
  return out;
}

std::string labels_json(const query::Keys& keys, std::span<const std::string> labels) {
  std::vector<std::string> fields;
  fields.reserve(keys.size());
  for (size_t k = 0; k < keys.size(); ++k)
    fields.push_back(fmt::format(R"("{}": {})", keys[k]->name, json_string(labels[k])));
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

std::string change_fields(const Change& change) {
  return fmt::format(
      R"("before": {}, "after": {}, "change": {}, "interval": {}, "growth": {}, "growth_interval": {}, "significant": {})",
      change.before, change.after, change.after - change.before, interval_json(change.difference),
      change.before > 0 ? fmt::to_string(change.after / change.before - 1) : "null",
      interval_json(change.growth), change.significant);
}

std::string changes_json(const Comparison& comparison, const ComparisonTable& table,
                         const query::Limits& limits) {
  const ShownChanges shown = shown_changes(table, limits);
  std::vector<std::string> rows;
  rows.reserve(shown.rows.size());
  for (const Change* row : shown.rows) {
    rows.push_back(
        fmt::format("\n   {{\"keys\": {}, {}\"presence\": \"{}\", {}}}",
                    labels_json(comparison.keys, row->labels),
                    row->old_labels.empty()
                        ? ""
                        : "\"old_keys\": " + labels_json(comparison.keys, row->old_labels) + ", ",
                    presence_name(*row), change_fields(*row)));
  }
  const std::string rest = fmt::format(R"(, "rest": {{"rows": {}, "before": {}, "after": {}}})",
                                       shown.rest_rows, shown.rest_before, shown.rest_after);
  return fmt::format("\n  {{\"event\": {}, \"unit\": {}, {}, \"rows\": [{}]{}}}",
                     json_string(table.event), json_string(table.unit), change_fields(table.total),
                     fmt::join(rows, ","), shown.rest_rows != 0 ? rest : "");
}

}  // namespace

std::string diff_text(const Comparison& comparison, const query::Limits& limits,
                      const TextStyle& style) {
  return diff_for_people(comparison, limits, printable,
                         [&](const Grid& grid) { return grid_text(grid, style); });
}

std::string diff_markdown(const Comparison& comparison, const query::Limits& limits) {
  return diff_for_people(comparison, limits, markdown_text, grid_markdown);
}

std::string diff_json(const Comparison& comparison, const query::Limits& limits) {
  const auto side_json = [](const Comparison::Side& side) {
    return fmt::format(R"({{"name": {}, "source": "{}", "runs": {}}})", json_string(side.name),
                       source_name(side.source), side.runs);
  };
  std::vector<std::string> sort;
  std::vector<std::string> tables;
  sort.reserve(comparison.keys.size());
  tables.reserve(comparison.tables.size());
  for (const query::Key* key : comparison.keys) sort.emplace_back(key->name);
  for (const ComparisonTable& table : comparison.tables)
    tables.push_back(changes_json(comparison, table, limits));
  return fmt::format(
      "{{\"schema\": 1, \"sort\": {}, \"base\": {}, \"new\": {},\n \"warnings\": {}, \"notes\": "
      "{},\n \"tables\": [{}]}}",
      texts_json(sort), side_json(comparison.before), side_json(comparison.after),
      texts_json(comparison.warnings), texts_json(comparison.notes), fmt::join(tables, ","));
}

std::string diff_csv(const Comparison& comparison, const query::Limits& limits) {
  std::string out = fmt::format("event,{},presence,before,after,unit,change,low,high,significant\n",
                                analysis::key_list(comparison.keys));
  for (const ComparisonTable& table : comparison.tables) {
    for (const Change* row : shown_changes(table, limits).rows) {
      out += csv_cell(table.event);
      for (const std::string& label : row->labels) out.append(",").append(csv_cell(label));
      out += fmt::format(",{},{},{},{},{},{},{},{}\n", presence_name(*row), row->before, row->after,
                         csv_cell(table.unit), row->after - row->before, row->difference.low,
                         row->difference.high, row->significant);
    }
  }
  return out;
}

std::vector<std::string> diff_header(const Comparison& comparison) {
  const auto describe = [](std::string_view when, const Comparison::Side& side) {
    return fmt::format("{} {} ({}, {}).", when, side.name, source_name(side.source),
                       side.runs == 1 ? "1 run" : fmt::format("mean of {} runs", side.runs));
  };
  std::vector<std::string> lines = {describe("Before:", comparison.before),
                                    describe("After:", comparison.after)};
  for (const std::string& warning : comparison.warnings)
    lines.push_back("Warning: " + warning + ".");
  return lines;
}

std::string signed_percent(double fraction) {
  return fmt::format("{:+.1f}%", 100 * fraction);
}

std::string change_text(const Change& change) {
  if (change.presence == Change::Presence::kWent) return "gone";
  if (change.before > 0) return signed_percent(change.after / change.before - 1);
  return change.after > 0 ? "new" : "";
}

std::string interval_text(const Change& change, std::string_view unit) {
  if (change.growth)
    return signed_percent(change.growth->low) + " to " + signed_percent(change.growth->high);
  return signed_cost(change.difference.low, unit) + " to " +
         signed_cost(change.difference.high, unit);
}

std::string interval_json(const std::optional<analysis::Interval>& interval) {
  if (!interval || !std::isfinite(interval->high)) return "null";
  return fmt::format(R"({{"low": {}, "high": {}}})", interval->low, interval->high);
}

std::string texts_json(std::span<const std::string> texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), json_string);
  return fmt::format("[{}]", fmt::join(quoted, ", "));
}

}  // namespace memprof::render
