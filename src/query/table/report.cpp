#include "query/table/report.h"

#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "base/parallel_sort.h"
#include "base/progress.h"
#include "base/share.h"
#include "base/variety.h"
#include "query/keys/scan.h"
#include "query/table/grouping.h"

namespace memprof::query {
namespace {

/// In place of a table's number, for the samples that are no cost.
constexpr LabelId kNoTable = UINT64_MAX;

/// One worker's sums for one profile.
struct Tally {
  Tally(std::span<IdentityTable> tables, std::mutex& mutex, const Directory& directory,
        const profile::Profile& profile)
      : cells(tables.size() + 1),
        coverage(profile.run().events.size()),
        waiting_by_cause(coverage.size()) {
    for (IdentityTable& table : tables) translators.emplace_back(table, mutex, directory, profile);
  }

  void add(profile::View& view, std::span<const LabelId> table_of_event) {
    const size_t size = view.size();
    ids.resize((translators.size() + 1) * size);
    std::ranges::transform(view.batch()[Column::kEvent], ids.begin(),
                           [&](uint64_t event) { return table_of_event[event]; });
    for (size_t k = 0; k < translators.size(); ++k) {
      const std::span column = std::span(ids).subspan((k + 1) * size, size);
      translators[k].key().ids(view, column);
      translators[k].translate(column);
    }
    cells.add(ids, view.costs(), view.batch()[Column::kLatency], view.batch()[Column::kPeriod]);
    count_coverage(view, coverage);
  }

  /// After `add`, for the same samples.
  void add_waiting(profile::View& view, LabelId table_of_faults) {
    const size_t size = view.size();
    const auto costs = view.costs();
    const auto judgements = view.judgements();
    for (size_t i = 0; i < size; ++i) {
      SampleTotals& totals = cells.totals_of_sample(i);
      if (!judgements[i].waiting) totals.unjudged_cost += costs[i];
      const uint64_t part = judgements[i].waiting_part(costs[i]);
      totals.waiting_cost += part;
      waiting_by_cause[view.batch()[Column::kEvent][i]][static_cast<size_t>(judgements[i].cause)] +=
          part;
    }
    if (table_of_faults == kNoTable) return;
    std::vector<LabelId> row(translators.size() + 1, table_of_faults);
    for (size_t i = 0; i < size; ++i) {
      if (view.event_of(i).role != Event::Role::kFaultCost) continue;
      for (size_t k = 1; k < row.size(); ++k) row[k] = ids[k * size + i];
      cells.add_fault_cost(row, costs[i]);
    }
  }

  void count_sharing_as_latency() {
    for (auto& waiting : waiting_by_cause) {
      waiting[static_cast<size_t>(WaitCause::kLatency)] +=
          std::exchange(waiting[static_cast<size_t>(WaitCause::kSharing)], 0);
    }
  }

  Histogram cells;
  Variety threads;                                        ///< Only where `doubts_sharing`.
  std::vector<Coverage> coverage;                         ///< By event.
  std::vector<std::array<uint64_t, 3>> waiting_by_cause;  ///< By event.
  std::vector<IdentityTable::Translator> translators;
  std::vector<LabelId> ids;
};

/// A row's stand-in while it is ranked, with enough of it to settle most ties.
struct RankedCell {
  uint64_t measure;
  std::array<LabelId, 2> first_ids;
  uint32_t cell;
};

class ReportBuilder {
 public:
  ReportBuilder(std::span<const profile::Profile> profiles, const Query& query)
      : profiles_(profiles),
        directory_(profiles),
        store_(std::make_shared<RowStore>(RowStore{Histogram(query.keys.size() + 1)})) {
    report_.query = query;
    for (const Key* key : query.keys) store_->identities.emplace_back(*key);
  }

  void add(const profile::Profile& profile) {
    const Run& run = profile.run();
    const Query& query = report_.query;
    std::vector<LabelId> tables;
    tables.reserve(run.events.size());
    const LabelId recording = query.recordings_apart ? &profile - profiles_.data() : 0;
    for (const Event& event : run.events) {
      tables.push_back(event.role == Event::Role::kCost ? recording << 32 | table_for(event)
                                                        : kNoTable);
    }
    ColumnSet columns = columns_of(query.keys) | coverage_columns(run);
    LabelId table_of_faults = kNoTable;
    if (query.with_waiting) columns = columns | ColumnSet{Column::kDataSrc};
    for (size_t event = 0; query.with_waiting && event < tables.size(); ++event) {
      if (tables[event] == kNoTable || !samples_time(run.events[event].source)) continue;
      columns = columns | profile::kJudgementColumns;
      table_of_faults = tables[event];
    }
    // A thread that moves to another core finds its own lines modified in the one that it left.
    const bool doubts_sharing =
        query.with_waiting && is_hardware(run.source()) && query.filter.empty();
    if (doubts_sharing) columns = columns | ColumnSet{Column::kTid};

    std::mutex mutex;
    std::vector<std::optional<Tally>> tallies(worker_count());
    scan(profile, query.filter, columns, tallies.size(), [&](size_t worker, profile::View& view) {
      if (!tallies[worker]) tallies[worker].emplace(store_->identities, mutex, directory_, profile);
      tallies[worker]->add(view, tables);
      if (query.with_waiting) tallies[worker]->add_waiting(view, table_of_faults);
      if (!doubts_sharing) return;
      for (const uint64_t tid : view.batch()[Column::kTid]) tallies[worker]->threads.add(tid);
    });
    Variety threads;
    for (const std::optional<Tally>& tally : tallies) {
      if (tally) threads.add(tally->threads);
    }
    for (std::optional<Tally>& tally : tallies) {
      if (tally && doubts_sharing && !threads.several) tally->count_sharing_as_latency();
      if (tally) absorb(std::move(*tally), tables);
    }
    for (const LabelId number : HashSet<LabelId>(tables.begin(), tables.end())) {
      if (number == kNoTable) continue;
      Table& table = report_.tables[low_of(number)];
      table.unsampled_ns += run.unsampled_ns;
      table.lacks_faults |= !run.has_fault_costs();
    }
    add_run(profile);
  }

  Report finish() {
    const Progress progress("ranking rows");
    // Latencies take as long to put in order as the rows do, and neither needs the other.
    parallel_for(2, worker_count(), [&](size_t /*worker*/, size_t task) {
      task == 0 ? store_->cells.seal() : fill_tables();
    });
    return std::move(report_);
  }

 private:
  void fill_tables() {
    add_allocated();
    order_labels();
    for (size_t t = 0; t < report_.tables.size(); ++t) {
      Table& table = report_.tables[t];
      fill(table, t);
      report_.samples += table.totals.samples;
      report_.lost += table.event.lost;
      note_unmeasured_keys(table);
    }
  }

  size_t table_for(const Event& event) {
    for (size_t i = 0; i < report_.tables.size(); ++i) {
      Event& known = report_.tables[i].event;
      if (!share_a_table(known, event)) continue;
      known.lost += event.lost;
      known.latency_unit = std::max(known.latency_unit, event.latency_unit);
      known.has_addresses = known.has_addresses || event.has_addresses;
      return i;
    }
    report_.tables.push_back({.event = event});
    return report_.tables.size() - 1;
  }

  void absorb(Tally tally, std::span<const LabelId> tables) {
    if (store_->cells.size() < tally.cells.size()) std::swap(store_->cells, tally.cells);
    store_->cells.absorb(std::move(tally.cells));
    for (size_t event = 0; event < tables.size(); ++event) {
      if (tables[event] == kNoTable) continue;
      Table& table = report_.tables[low_of(tables[event])];
      table.coverage += tally.coverage[event];
      std::ranges::transform(table.waiting_by_cause, tally.waiting_by_cause[event],
                             table.waiting_by_cause.begin(), std::plus());
    }
  }

  /// After this, ids are in the order of their labels, whichever thread met them first.
  void order_labels() {
    Histogram& cells = store_->cells;
    std::vector<std::vector<LabelId>> renamed;
    for (IdentityTable& table : store_->identities) renamed.push_back(table.seal());
    cells_by_table_.resize(report_.tables.size());
    for (uint32_t cell = 0; cell < cells.size(); ++cell) {
      const std::span<LabelId> ids = cells.ids(cell);
      if (ids[0] != kNoTable) cells_by_table_[low_of(ids[0])].push_back(cell);
      for (size_t k = 0; k < renamed.size(); ++k) {
        if (is_name(ids[k + 1])) ids[k + 1] = renamed[k][low_of(ids[k + 1])];
      }
    }
  }

  void fill(Table& table, size_t number) {
    const Histogram& cells = store_->cells;
    std::vector<uint32_t>& order = cells_by_table_[number];
    std::vector<RankedCell> ranked;
    ranked.reserve(order.size());
    for (const uint32_t cell : order) {
      const auto ids = cells.ids(cell).subspan(1);
      table.totals += cells.totals(cell);
      ranked.push_back({report_.measure(table, cells.totals(cell)),
                        {ids.empty() ? 0 : ids[0], ids.size() > 1 ? ids[1] : 0},
                        cell});
    }
    parallel_sort(std::span(ranked), [&](const RankedCell& a, const RankedCell& b) {
      if (a.measure != b.measure) return a.measure > b.measure;
      if (a.first_ids[0] != b.first_ids[0]) return a.first_ids[0] < b.first_ids[0];
      if (a.first_ids[1] != b.first_ids[1]) return a.first_ids[1] < b.first_ids[1];
      return std::ranges::lexicographical_compare(cells.ids(a.cell), cells.ids(b.cell));
    });
    std::ranges::transform(ranked, order.begin(), &RankedCell::cell);
    table.rows = Rows(store_, std::move(order));
  }

  void add_run(const profile::Profile& profile) {
    const Run& run = profile.run();
    if (report_.source == Source::kOther) report_.source = run.source();
    report_.unsampled_ns += run.unsampled_ns;
    report_.unfollowed_blocks += run.unfollowed_blocks;
    if (report_.why_empty != EmptyCause::kNone) report_.why_empty = run.why_empty;
    for (const std::string& note : run.notes) {
      if (noted_.insert(note).second) report_.notes.emplace_back(note);
    }
  }

  void add_allocated() {
    for (IdentityTable& table : store_->identities) {
      if (!table.has_sites()) continue;
      for (const profile::Profile& profile : profiles_) {
        for (const Site& site : profile.names().sites) {
          table.add_allocated(directory_.of(profile, name_id(NameKind::kSite, site.id)),
                              site.blocks, site.bytes);
        }
        if (table.key().name != "variable") continue;
        for (VariableId id = 1; const Variable* variable = profile.names().variable(id); ++id) {
          table.add_allocated(directory_.of(profile, name_id(NameKind::kVariable, id)),
                              variable->blocks, variable->bytes);
        }
      }
    }
  }

  void note_unmeasured_keys(const Table& table) {
    UnmeasuredKeys note = {.event = table.event, .names_event = report_.tables.size() > 1};
    for (size_t k = 0; k < report_.query.keys.size() && table.totals.samples != 0; ++k) {
      size_t row = 0;
      const auto says_nothing = [&] {
        return table.rows.totals(row).samples == 0 ||
               table.rows.identity(row, k).is(Word::kNotApplicable);
      };
      while (row < table.rows.size() && says_nothing()) ++row;
      const bool is_left_to_hardware = samples_time(table.event.source) &&
                                       is_hardware(report_.source) &&
                                       report_.query.keys[k]->is_for_hardware();
      if (row == table.rows.size() && !is_left_to_hardware)
        note.keys.push_back(report_.query.keys[k]);
    }
    if (!note.keys.empty()) report_.notes.emplace_back(std::move(note));
  }

  std::span<const profile::Profile> profiles_;
  Directory directory_;
  Report report_;
  std::shared_ptr<RowStore> store_;
  std::vector<std::vector<uint32_t>> cells_by_table_;
  HashSet<std::string> noted_;
};

}  // namespace

bool Report::has_time() const {
  return std::ranges::any_of(tables,
                             [](const Table& table) { return samples_time(table.event.source); });
}

double Report::share(const Table& table, const Totals& totals) const {
  return share_of(measure(table, totals), measure(table, table.totals));
}

void Report::rank(const Table& table, std::vector<Row>& rows) const {
  std::ranges::sort(rows, [&](const Row& a, const Row& b) {
    const auto standing = [&](const Totals& totals) {
      const uint64_t lost_ns =
          ranks_by_waiting(table) ? totals.waiting_cost + totals.fault_cost : 0;
      // What loses next to nothing keeps the order of its cost.
      return std::pair(lost_ns > table.totals.cost / 200 ? lost_ns : 0, measure(table, totals));
    };
    const auto first = standing(a.totals);
    const auto second = standing(b.totals);
    return first != second ? first > second : ShownOrder()(a.identities, b.identities);
  });
}

Report build_report(std::span<const profile::Profile> profiles, const Query& query) {
  ReportBuilder builder(profiles, query);
  for (const profile::Profile& profile : profiles) builder.add(profile);
  Report report = builder.finish();
  if (report.unfollowed_blocks != 0 && columns_of(query.keys).has(Column::kSite)) {
    report.notes.emplace_back(UnfollowedBlocks{report.unfollowed_blocks});
  }
  for (UnnamedCode& code : unnamed_code(profiles, query.detail()))
    report.notes.emplace_back(std::move(code));
  return report;
}

}  // namespace memprof::query
