#pragma once

// Which of a table's rows to show, and beneath which others.

#include <optional>
#include <vector>

#include "query/table/report.h"

namespace memprof::query {

struct Limits {
  std::optional<size_t> top;  ///< Rows, on each level.
  double least_share = 0;
};

struct Outline {
  struct Entry;

  std::vector<Entry> entries;
  /// What the limits left out on this level.
  size_t rest_rows = 0;
  Totals rest;
};

struct Outline::Entry {
  Row row;  ///< With the identities of the keys up to its level.
  Outline beneath;
};

/// Where the limits cut a list of rows, costliest first.
struct Cut {
  size_t shown_rows = 0;
  size_t rest_rows = 0;
  Totals rest;
};
Cut cut_rows(const Report& report, const Table& table, const Limits& limits);

/// A level for each key.
Outline nested_outline(const Report& report, const Table& table, const Limits& limits);

/// The keys of the default report: variable, part, source line and function.
inline constexpr size_t kOverviewKeyCount = 4;
Keys overview_keys();
/// For a report with those keys: the costliest objects, their hot fields where those are known, and
/// the code that touches them, in a screen. A row is about its last identity, or if it has all four
/// about its line and function.
Outline overview_outline(const Report& report, const Table& table, const Limits& limits);

}  // namespace memprof::query
