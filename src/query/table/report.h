#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "query/keys/filter.h"
#include "query/table/coverage.h"
#include "query/table/rows.h"
#include "query/table/unnamed_code.h"

namespace memprof::query {

/// The rows of one event. Their totals add up to the table's.
struct Table {
  Event event;  ///< With the losses of all the recordings.
  Totals totals;
  Coverage coverage;
  std::array<uint64_t, 3> waiting_by_cause = {};  ///< By WaitCause.
  uint64_t unsampled_ns = 0;                      ///< Of its own recordings.
  bool lacks_faults = false;  ///< One of them has no page faults to tell from that time.
  Rows rows;  ///< Costliest first; equal ones by their labels, numbers before names.
};

struct Query {
  Keys keys;
  Filter filter;
  bool perf_weights = false;      ///< Rank and share by Totals::weight_sum, not by cost.
  bool recordings_apart = false;  ///< For keys whose numbers mean something in one recording only.
  /// Fill in waiting and page faults. A row may then have faults and no samples.
  bool with_waiting = false;
  bool ranks_by_waiting = false;  ///< With page faults, and then by cost. For tables of time.

  naming::Detail detail() const { return std::max(detail_of(keys), filter.detail()); }
};

/// Keys that are N/A throughout a table.
struct UnmeasuredKeys {
  Keys keys;
  Event event;
  bool names_event = false;  ///< The report has other tables.
};

/// The report names data, and the agent left some blocks without a name.
struct UnfollowedBlocks {
  uint64_t count = 0;
};

/// What would help to read a report. A string is a note that the recorder stored.
using Note = std::variant<std::string, UnmeasuredKeys, UnnamedCode, UnfollowedBlocks>;

struct Report {
  Query query;
  Source source = Source::kOther;
  uint64_t samples = 0;  ///< That passed the filter.
  Losses lost;
  uint64_t unsampled_ns = 0;
  uint64_t unfollowed_blocks = 0;
  std::optional<EmptyCause> why_empty;  ///< kNone unless every recording says why it is empty.
  std::vector<Table> tables;
  std::vector<Note> notes;

  /// Whether a table is of CPU time.
  bool has_time() const;
  /// What a row is ranked by.
  uint64_t measure(const Table& table, const Totals& totals) const {
    return query.perf_weights && is_hardware(table.event.source) ? totals.weight_sum : totals.cost;
  }
  bool ranks_by_waiting(const Table& table) const {
    return query.ranks_by_waiting && samples_time(table.event.source);
  }
  /// From 0 to 1.
  double share(const Table& table, const Totals& totals) const;
  /// Puts the costliest rows first, or those that wait longest, and equal ones in the order of
  /// their labels.
  void rank(const Table& table, std::vector<Row>& rows) const;
};

/// Groups the samples of one or more recordings. Tables merge by event, and rows by identity.
Report build_report(std::span<const profile::Profile> profiles, const Query& query);

}  // namespace memprof::query
