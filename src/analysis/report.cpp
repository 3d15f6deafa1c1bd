#include "analysis/report.h"

#include <map>

#include <fmt/format.h>

#include "analysis/histogram.h"
#include "analysis/scan.h"
#include "base/parallel.h"

namespace memprof::analysis {
namespace {

/// Finds rows by their labels, in a list that only grows.
class RowIndex {
 public:
  size_t find_or_add(std::vector<Row>& rows, std::vector<std::string> labels) {
    uint64_t hash = 0;
    for (const std::string& label : labels) hash = hash * 31 + Hash{}(label);
    for (;; ++hash) {
      const auto [entry, added] = rows_by_hash_.try_emplace(hash, rows.size());
      if (added) {
        rows.push_back({.labels = std::move(labels)});
        return entry->second;
      }
      if (rows[entry->second].labels == labels) return entry->second;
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
    for (size_t t = 0; t < report_.tables.size(); ++t) {
      Table& table = report_.tables[t];
      for (size_t r = 0; r < table.rows.size(); ++r) {
        Row& row = table.rows[r];
        row.latencies = Latencies(std::move(drafts_[t].latencies[r]));
        table.totals += row.totals;
      }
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
    const auto identity = [](const Event& one) {
      return std::tuple(std::string_view(one.name), cost_unit(one), one.latency_threshold);
    };
    for (size_t i = 0; i < report_.tables.size(); ++i) {
      Event& known = report_.tables[i].event;
      if (identity(known) != identity(event)) continue;
      known.lost += event.lost;
      known.latency_unit = std::max(known.latency_unit, event.latency_unit);
      known.has_addresses = known.has_addresses || event.has_addresses;
      return i;
    }
    report_.tables.push_back({.event = event});
    drafts_.emplace_back();
    return drafts_.size() - 1;
  }

  void add_rows(const resolve::Profile& profile, const Histogram& histogram,
                const std::vector<size_t>& tables) {
    const Keys& keys = report_.query.keys;
    std::vector<size_t> rows(histogram.size());
    for (size_t cell = 0; cell < histogram.size(); ++cell) {
      const size_t t = tables[histogram.event(cell)];
      if (t == kNoTable) continue;
      const auto ids = histogram.ids(cell);
      std::vector<std::string> labels(keys.size());
      for (size_t k = 0; k < keys.size(); ++k) labels[k] = keys[k]->label(profile, ids[k]);
      std::vector<Row>& table_rows = report_.tables[t].rows;
      rows[cell] = drafts_[t].index.find_or_add(table_rows, std::move(labels));
      table_rows[rows[cell]].totals += histogram.totals(cell);
      drafts_[t].latencies.resize(table_rows.size());
      for (size_t k = 0; k < keys.size(); ++k) {
        if (is_name(ids[k]) && kind_of(ids[k]) == NameKind::kSite)
          drafts_[t].site_keys[rows[cell]] = k;
      }
    }
    histogram.for_each_latency([&](size_t cell, uint32_t latency, uint64_t samples) {
      const size_t t = tables[histogram.event(cell)];
      if (t != kNoTable) drafts_[t].latencies[rows[cell]].emplace_back(latency, samples);
    });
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
  std::ranges::sort(rows, [&](const Row& a, const Row& b) {
    const uint64_t first = measure(table, a.totals);
    const uint64_t second = measure(table, b.totals);
    return first != second ? first > second : a.labels < b.labels;
  });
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
    const size_t at = index.find_or_add(sums, {labels.begin(), labels.end()});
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
