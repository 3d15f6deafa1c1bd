#include "analysis/outline.h"

#include <map>

#include <fmt/core.h>

namespace memprof::analysis {
namespace {

Outline limited(const Report& report, const Table& table, std::span<const Row> ranked,
                const Limits& limits) {
  Outline outline;
  for (const Row& row : ranked) {
    if (outline.entries.size() < limits.top.value_or(SIZE_MAX) &&
        report.share(table, row.totals) >= limits.least_share) {
      outline.entries.push_back({row, {}});
    } else {
      ++outline.rest_rows;
      outline.rest += row.totals;
    }
  }
  return outline;
}

/// `limits` has an entry for each level from `key` on.
Outline nest(const Report& report, const Table& table, std::span<const Row> rows, size_t key,
             std::span<const Limits> limits) {
  std::vector<Row> sums = roll_up(rows, key + 1);
  report.rank(table, sums);
  Outline outline = limited(report, table, sums, limits.front());
  if (limits.size() == 1) return outline;

  std::map<std::string_view, std::vector<Row>> parts;
  for (const Outline::Entry& entry : outline.entries) parts[entry.row.labels[key]];
  for (const Row& row : rows) {
    if (const auto part = parts.find(row.labels[key]); part != parts.end())
      part->second.push_back(row);
  }
  for (Outline::Entry& entry : outline.entries) {
    entry.beneath = nest(report, table, parts[entry.row.labels[key]], key + 1, limits.subspan(1));
  }
  return outline;
}

bool names_nothing(const Outline::Entry& field) {
  const std::string& label = field.row.labels.back();
  return label == kUnknownLabel || label == kNoAccessLabel || label == kNotApplicableLabel;
}

}  // namespace

Outline flat_outline(const Report& report, const Table& table, const Limits& limits) {
  return limited(report, table, table.rows, limits);
}

Outline nested_outline(const Report& report, const Table& table, const Limits& limits) {
  return nest(report, table, table.rows, 0, std::vector(report.query.keys.size(), limits));
}

Keys overview_keys() {
  return parse_keys("object,field,srcline,sym");
}

Outline overview_outline(const Report& report, const Table& table, const Limits& limits) {
  constexpr size_t kObjects = 8;
  constexpr size_t kLines = 20;
  std::vector<Row> rows = table.rows;
  for (Row& row : rows) {
    std::string& line = row.labels[2];
    if (line != row.labels[3]) line = fmt::format("{} in {}", line, row.labels[3]);
    if (table.event.has_addresses) line.insert(0, "at ");
  }
  if (!table.event.has_addresses) {
    rows = roll_up(rows, 3);
    report.rank(table, rows);
    return limited(report, table, rows, {limits.top.value_or(kLines), limits.least_share});
  }
  const double least = std::max(limits.least_share, 0.02);
  const double least_object = limits.top || limits.least_share != 0 ? limits.least_share : 0.005;
  const std::vector<Limits> levels = {
      {limits.top.value_or(kObjects), least_object}, {3, least}, {2, least}};
  Outline outline = nest(report, table, rows, 0, levels);
  for (Outline::Entry& object : outline.entries) {
    Outline details;
    for (Outline::Entry& field : object.beneath.entries) {
      field.beneath.rest_rows = 0;
      if (names_nothing(field)) {
        for (Outline::Entry& line : field.beneath.entries)
          details.entries.push_back(std::move(line));
      } else {
        details.entries.push_back(std::move(field));
      }
    }
    object.beneath = std::move(details);
  }
  return outline;
}

}  // namespace memprof::analysis
