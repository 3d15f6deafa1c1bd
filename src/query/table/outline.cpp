#include "query/table/outline.h"

#include "base/hash.h"
#include "base/share.h"

namespace memprof::query {
namespace {

bool is_large(const Report& report, const Table& table, const Totals& totals,
              const Limits& limits) {
  if (!report.ranks_by_waiting(table)) return report.share(table, totals) >= limits.least_share;
  const uint64_t whole = table.totals.cost + table.totals.fault_cost;
  return share_of(totals.cost + totals.fault_cost, whole) >= limits.least_share;
}

/// `whole` is the sum of all `count` rows.
template <class TotalsOf>
Cut cut_at_limits(const Report& report, const Table& table, size_t count, const Totals& whole,
                  const Limits& limits, const TotalsOf& totals_of) {
  const auto is_shown = [&](size_t row) { return is_large(report, table, totals_of(row), limits); };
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
  // A small row that waits ranks above a large one that does not.
  std::ranges::stable_partition(
      rows, [&](const Row& row) { return is_large(report, table, row.totals, limits); });
  Totals whole;
  for (const Row& row : rows) whole += row.totals;
  const Cut cut = cut_at_limits(report, table, rows.size(), whole, limits,
                                [&](size_t row) { return rows[row].totals; });
  Outline outline = {.rest_rows = cut.rest_rows, .rest = cut.rest};
  for (Row& row : std::span(rows).first(cut.shown_rows)) {
    outline.entries.push_back({std::move(row), {}});
  }
  return outline;
}

/// One level of an outline.
struct Level {
  size_t key_count = 0;  ///< With those of the levels above it.
  Limits limits;
};

Outline nest(const Report& report, const Table& table, std::span<const Row> rows,
             std::span<const Level> levels) {
  const auto& [key_count, limits] = levels.front();
  Outline outline = limited(report, table, roll_up(rows, key_count), limits);
  if (levels.size() == 1) return outline;

  // The rows agree in all the keys before this one.
  const size_t key = key_count - 1;
  HashMap<Identity, std::vector<Row>> parts;
  for (const Outline::Entry& entry : outline.entries) parts[entry.row.identities[key]];
  for (const Row& row : rows) {
    if (auto part = parts.find(row.identities[key]); part != parts.end()) {
      part.value().push_back(row);
    }
  }
  for (Outline::Entry& entry : outline.entries) {
    entry.beneath = nest(report, table, parts[entry.row.identities[key]], levels.subspan(1));
  }
  return outline;
}

}  // namespace

Cut cut_rows(const Report& report, const Table& table, const Limits& limits) {
  return cut_at_limits(report, table, table.rows.size(), table.totals, limits,
                       [&](size_t row) { return table.rows.totals(row); });
}

Outline nested_outline(const Report& report, const Table& table, const Limits& limits) {
  std::vector<Level> levels;
  while (levels.size() < report.query.keys.size()) levels.push_back({levels.size() + 1, limits});
  return nest(report, table, table.rows.all(), levels);
}

Keys overview_keys() {
  return parse_keys("variable,part,own_line,own_sym");
}

Outline overview_outline(const Report& report, const Table& table, const Limits& limits) {
  constexpr size_t kObjects = 8;
  constexpr size_t kLines = 20;
  const std::vector<Row> rows = table.rows.all();
  if (!table.event.has_addresses) {
    return limited(report, table, roll_up(rows, kOverviewKeyCount),
                   {limits.top.value_or(kLines), limits.least_share});
  }
  const double least = std::max(limits.least_share, 0.02);
  const double least_object = limits.top || limits.least_share != 0 ? limits.least_share : 0.005;
  const std::vector<Level> levels = {{1, {limits.top.value_or(kObjects), least_object}},
                                     {2, {3, least}},
                                     {kOverviewKeyCount, {2, least}}};
  Outline outline = nest(report, table, rows, levels);
  for (Outline::Entry& object : outline.entries) {
    Outline details;
    for (Outline::Entry& field : object.beneath.entries) {
      field.beneath.rest_rows = 0;
      if (field.row.identities.back().is_blank()) {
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
