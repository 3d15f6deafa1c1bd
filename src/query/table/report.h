#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "query/keys/filter.h"
#include "query/table/coverage.h"
#include "query/table/rows.h"

namespace memprof::query {

/// The rows of one event. Their totals add up to the table's.
struct Table {
  Event event;  ///< With the losses of all the recordings.
  Totals totals;
  Coverage coverage;
  Rows rows;  ///< Costliest first; equal ones by their labels, numbers before names.
};

struct Query {
  Keys keys;
  Filter filter;
  bool perf_weights = false;  ///< Rank and share by Totals::weight_sum, not by cost.

  naming::Detail detail() const { return std::max(detail_of(keys), filter.detail()); }
};

struct Report {
  Query query;
  Source source = Source::kOther;
  uint64_t samples = 0;  ///< That passed the filter.
  Losses lost;
  uint64_t unsampled_ns = 0;
  std::vector<Table> tables;
  std::vector<std::string> notes;  ///< What would help to read it.

  /// What a row is ranked by.
  uint64_t measure(const Table& table, const Totals& totals) const {
    return query.perf_weights && is_hardware(table.event.source) ? totals.weight_sum : totals.cost;
  }
  /// From 0 to 1.
  double share(const Table& table, const Totals& totals) const;
  /// Puts the costliest rows first, and equal ones in the order of their labels.
  void rank(const Table& table, std::vector<Row>& rows) const;
};

/// Groups the samples of one or more recordings. Tables merge by event, and rows by their labels.
Report build_report(std::span<const profile::Profile> profiles, const Query& query);

}  // namespace memprof::query
