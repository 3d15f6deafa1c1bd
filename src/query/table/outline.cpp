#include "query/table/outline.h"

#include <map>

#include <fmt/core.h>

#include "query/table/grouping.h"

namespace memprof::query {
namespace {

/// `whole` is the sum of all `count` rows.
template <class TotalsOf>
Cut cut_at_limits(const Report& report, const Table& table, size_t count, const Totals& whole,
                  const Limits& limits, const TotalsOf& totals_of) {
  const auto is_shown = [&](size_t row) {
    return report.share(table, totals_of(row)) >= limits.least_share;
  };
  Cut cut;
  const size_t most = std::min(count, limits.top.value_or(count));
  while (cut.shown_rows < most && (limits.least_share == 0 || is_shown(cut.shown_rows))) {
    ++cut.shown_rows;
  }
  cut.rest_rows = count - cut.shown_rows;
  if (cut.rest_rows == 0) return cut;
  cut.rest = whole;
  for (size_t row = 0; row < cut.shown_rows; ++row) cut.rest -= totals_of(row);
  return cut;
}

Outline limited(const Report& report, const Table& table, std::vector<Row> rows,
                const Limits& limits) {
  report.rank(table, rows);
  Totals whole;
  for (const Row& row : rows) whole += row.totals;
  const Cut cut = cut_at_limits(report, table, rows.size(), whole, limits,
                                [&](size_t row) -> const Totals& { return rows[row].totals; });
  Outline outline = {.rest_rows = cut.rest_rows, .rest = cut.rest};
  for (Row& row : std::span(rows).first(cut.shown_rows)) {
    outline.entries.push_back({std::move(row), {}});
  }
  return outline;
}

/// `limits` has an entry for each level from `key` on.
Outline nest(const Report& report, const Table& table, std::span<const Row> rows, size_t key,
             std::span<const Limits> limits) {
  Outline outline = limited(report, table, roll_up(rows, key + 1), limits.front());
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

}  // namespace

Cut cut_rows(const Report& report, const Table& table, const Limits& limits) {
  return cut_at_limits(report, table, table.rows.size(), table.totals, limits,
                       [&](size_t row) -> const Totals& { return table.rows.totals(row); });
}

Outline nested_outline(const Report& report, const Table& table, const Limits& limits) {
  return nest(report, table, table.rows.all(), 0, std::vector(report.query.keys.size(), limits));
}

Keys overview_keys() {
  return parse_keys("object,field,srcline,sym");
}

Outline overview_outline(const Report& report, const Table& table, const Limits& limits) {
  constexpr size_t kObjects = 8;
  constexpr size_t kLines = 20;
  std::vector<Row> rows = table.rows.all();
  for (Row& row : rows) {
    std::string& line = row.labels[2];
    if (line != row.labels[3]) line = fmt::format("{} in {}", line, row.labels[3]);
    if (table.event.has_addresses) line.insert(0, "at ");
  }
  if (!table.event.has_addresses) {
    return limited(report, table, roll_up(rows, 3),
                   {limits.top.value_or(kLines), limits.least_share});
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
      if (!names_data(field.row.labels.back())) {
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

}  // namespace memprof::query
