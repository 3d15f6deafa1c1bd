#include "analysis/report.h"

#include <map>

#include <fmt/format.h>

#include "analysis/grouping.h"
#include "analysis/histogram.h"
#include "analysis/scan.h"
#include "base/parallel.h"
#include "base/progress.h"

namespace memprof::analysis {
namespace {

/// Calls `work(index)` for each index below `count`, from several threads if there are many.
template <class Work>
void for_each_row(size_t count, const Work& work) {
  constexpr size_t kRowsAtOnce = 4096;
  const size_t parts = (count + kRowsAtOnce - 1) / kRowsAtOnce;
  parallel_for(parts, parts > 1 ? worker_count() : 1, [&](size_t /*worker*/, size_t part) {
    const size_t end = std::min(count, (part + 1) * kRowsAtOnce);
    for (size_t index = part * kRowsAtOnce; index < end; ++index) work(index);
  });
}

struct HashedLabels {
  HashedLabels() = default;
  explicit HashedLabels(std::vector<std::string> labels) : texts(std::move(labels)) {
    for (const std::string& text : texts) hash = hash * 31 + Hash{}(text);
  }

  std::vector<std::string> texts;
  uint64_t hash = 0;
};

/// Finds rows by their labels, in a list that only grows.
class RowIndex {
 public:
  void reserve(size_t rows) {
    if (rows_by_hash_.empty()) rows_by_hash_.reserve(rows);
  }

  size_t find_or_add(std::vector<Row>& rows, HashedLabels labels) {
    for (uint64_t hash = labels.hash;; ++hash) {
      const auto [entry, added] = rows_by_hash_.try_emplace(hash, rows.size());
      if (added) {
        rows.push_back({.labels = std::move(labels.texts)});
        return entry->second;
      }
      if (rows[entry->second].labels == labels.texts) return entry->second;
    }
  }

 private:
  HashMap<uint64_t, size_t> rows_by_hash_;
};

struct Allocated {
  uint64_t blocks = 0;
  uint64_t bytes = 0;
};

class ReportBuilder {
 public:
  explicit ReportBuilder(const Query& query) { report_.query = query; }

  void add(const resolve::Profile& profile) {
    const Run& run = profile.run();
    const Query& query = report_.query;
    const size_t workers = worker_count();
    std::vector<Histogram> histograms(workers, Histogram(query.keys));
    std::vector coverage(workers, std::vector<Coverage>(run.events.size()));
    scan(profile, query.filter, columns_of(query.keys) | coverage_columns(run), workers,
         [&](size_t worker, resolve::View& view) {
           histograms[worker].add(view);
           count_coverage(view, coverage[worker]);
         });
    for (size_t i = 1; i < workers; ++i) histograms[0].absorb(std::move(histograms[i]));

    std::vector<size_t> tables(run.events.size(), kNoTable);
    for (size_t event = 0; event < tables.size(); ++event) {
      if (run.events[event].role != Event::Role::kCost) continue;
      tables[event] = table_for(run.events[event]);
      for (const auto& counts : coverage) report_.tables[tables[event]].coverage += counts[event];
    }
    add_rows(profile, histograms[0], tables);
    add_run(profile);
  }

  Report finish() {
    const Progress progress("ranking rows");
    for (size_t t = 0; t < report_.tables.size(); ++t) {
      Table& table = report_.tables[t];
      for_each_row(table.rows.size(), [&](size_t r) {
        table.rows[r].latencies = Latencies(std::move(drafts_[t].latencies[r]));
      });
      for (const Row& row : table.rows) table.totals += row.totals;
      for (const auto& [r, key] : drafts_[t].site_keys) {
        const Allocated& allocated = allocated_[table.rows[r].labels[key]];
        table.rows[r].blocks = allocated.blocks;
        table.rows[r].bytes = allocated.bytes;
      }
      report_.rank(table, table.rows);
      report_.samples += table.totals.samples;
      report_.lost += table.event.lost;
      explain_missing_keys(table);
    }
    return std::move(report_);
  }

 private:
  static constexpr size_t kNoTable = SIZE_MAX;

  struct Draft {
    RowIndex index;
    std::vector<std::vector<Latencies::Count>> latencies;  ///< By row.
    HashMap<size_t, size_t> site_keys;                     ///< By row: its key that names a site.
  };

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
    drafts_.emplace_back();
    return drafts_.size() - 1;
  }

  void add_rows(const resolve::Profile& profile, Histogram& histogram,
                const std::vector<size_t>& tables) {
    const Keys& keys = report_.query.keys;
    const Progress progress("labelling rows");
    std::vector<HashedLabels> labels(histogram.size());
    for_each_row(labels.size(), [&](size_t cell) {
      if (tables[histogram.event(cell)] == kNoTable) return;
      const auto ids = histogram.ids(cell);
      std::vector<std::string> texts(keys.size());
      for (size_t k = 0; k < keys.size(); ++k) texts[k] = keys[k]->label(profile, ids[k]);
      labels[cell] = HashedLabels(std::move(texts));
    });
    make_room(histogram, tables);
    auto latencies = histogram.take_latencies();
    for (size_t cell = 0; cell < histogram.size(); ++cell) {
      const size_t t = tables[histogram.event(cell)];
      if (t == kNoTable) continue;
      Draft& draft = drafts_[t];
      std::vector<Row>& rows = report_.tables[t].rows;
      const size_t row = draft.index.find_or_add(rows, std::move(labels[cell]));
      rows[row].totals += histogram.totals(cell);
      draft.latencies.resize(rows.size());
      append_counts(draft.latencies[row], std::move(latencies[cell]));
      const auto ids = histogram.ids(cell);
      for (size_t k = 0; k < keys.size(); ++k) {
        if (is_name(ids[k]) && kind_of(ids[k]) == NameKind::kSite) draft.site_keys[row] = k;
      }
    }
  }

  void make_room(const Histogram& histogram, const std::vector<size_t>& tables) {
    std::vector<size_t> cells(tables.size());
    for (size_t cell = 0; cell < histogram.size(); ++cell) ++cells[histogram.event(cell)];
    for (size_t event = 0; event < tables.size(); ++event) {
      const size_t t = tables[event];
      if (t == kNoTable) continue;
      report_.tables[t].rows.reserve(cells[event]);
      drafts_[t].latencies.reserve(cells[event]);
      drafts_[t].index.reserve(cells[event]);
    }
  }

  void add_run(const resolve::Profile& profile) {
    const Run& run = profile.run();
    if (report_.source == Source::kOther) report_.source = run.source();
    report_.unsampled_ns += run.unsampled_ns;
    for (const std::string& note : run.notes) add_note(note);
    for (const Site& site : profile.names().sites) {
      Allocated& allocated = allocated_[site_label(site)];
      allocated.blocks += site.blocks;
      allocated.bytes += site.bytes;
    }
  }

  void explain_missing_keys(const Table& table) {
    const Keys& keys = report_.query.keys;
    std::map<std::string_view, std::vector<std::string_view>> names_by_advice;
    for (size_t k = 0; k < keys.size() && !table.rows.empty(); ++k) {
      const auto unknown = [k](const Row& row) { return row.labels[k] == kNotApplicableLabel; };
      if (!std::ranges::all_of(table.rows, unknown)) continue;
      names_by_advice[how_to_measure(keys[k]->needs, table.event)].push_back(keys[k]->name);
    }
    for (const auto& [advice, names] : names_by_advice) {
      add_note(fmt::format("{} {} N/A{}: {}", fmt::join(names, ", "),
                           names.size() == 1 ? "is" : "are",
                           report_.tables.size() > 1 ? " for " + table.event.name : "", advice));
    }
  }

  void add_note(const std::string& note) {
    if (noted_.insert(note).second) report_.notes.push_back(note);
  }

  Report report_;
  std::vector<Draft> drafts_;  ///< By table.
  HashMap<std::string, Allocated> allocated_;
  HashSet<std::string> noted_;
};

}  // namespace

double Report::share(const Table& table, const Totals& totals) const {
  const uint64_t whole = measure(table, table.totals);
  return whole == 0 ? 0 : static_cast<double>(measure(table, totals)) / static_cast<double>(whole);
}

void Report::rank(const Table& table, std::vector<Row>& rows) const {
  // Rows are large and their labels are far away, so small stand-ins are sorted in their place.
  struct Place {
    uint64_t measure;
    Row* row;
  };
  std::vector<Place> places;
  places.reserve(rows.size());
  for (Row& row : rows) places.push_back({measure(table, row.totals), &row});
  std::ranges::sort(places, std::greater(), &Place::measure);

  std::vector<Row> ranked(rows.size());
  for_each_row(places.size(), [&](size_t first) {
    const uint64_t tied = places[first].measure;
    if (first != 0 && places[first - 1].measure == tied) return;
    std::vector<Row*> ties;
    for (size_t i = first; i < places.size() && places[i].measure == tied; ++i) {
      ties.push_back(places[i].row);
    }
    std::ranges::sort(ties, {}, &Row::labels);
    for (Row* row : ties) ranked[first++] = std::move(*row);
  });
  rows = std::move(ranked);
}

Report build_report(std::span<const resolve::Profile> profiles, const Query& query) {
  ReportBuilder builder(query);
  for (const resolve::Profile& profile : profiles) builder.add(profile);
  return builder.finish();
}

std::vector<Row> roll_up(std::span<const Row> rows, size_t key_count) {
  std::vector<Row> sums;
  RowIndex index;
  for (const Row& row : rows) {
    const auto labels = std::span(row.labels).first(key_count);
    const size_t known = sums.size();
    const size_t at = index.find_or_add(sums, HashedLabels({labels.begin(), labels.end()}));
    Row& sum = sums[at];
    sum.totals += row.totals;
    sum.latencies += row.latencies;
    // A sum has a site's figures only if all its rows are of that site.
    const bool same = at == known || (sum.blocks == row.blocks && sum.bytes == row.bytes);
    sum.blocks = same ? row.blocks : 0;
    sum.bytes = same ? row.bytes : 0;
  }
  return sums;
}

}  // namespace memprof::analysis
