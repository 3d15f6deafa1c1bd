#include "analysis/compare/survey.h"

#include <fmt/format.h>

#include "analysis/compare/matching.h"
#include "base/error.h"
#include "base/share.h"
#include "base/text.h"
#include "query/identity/namesakes.h"

namespace memprof::analysis {
namespace {

std::string filter_options(const query::Filter& filter) {
  std::vector<std::string> options;
  options.reserve(filter.conditions.size() + 1);
  for (const query::Condition& condition : filter.conditions) {
    options.push_back("--where " + condition.text());
  }
  std::ranges::sort(options);
  if (filter.time) options.push_back("--time " + filter.time->text());
  if (const auto& weight = filter.minimum_weight) {
    options.push_back(fmt::format("--min-weight {}", weight->value));
  }
  return fmt::format("{}", fmt::join(options, " "));
}

Series one_run(const query::Totals& totals) {
  return {{static_cast<double>(totals.cost)}, static_cast<double>(totals.cost_squares)};
}

void set_run(Series& series, size_t run, const Series& single) {
  series.values.resize(run + 1);
  series.values[run] = single.values[0];
  series.sampling_variance += single.sampling_variance;
}

void set_parts(WaitingSeries& parts, size_t run, const query::Totals& totals) {
  const auto part = [&totals](uint64_t cost) {
    return Series{{static_cast<double>(cost)},
                  share_of(cost, totals.cost) * static_cast<double>(totals.cost_squares)};
  };
  set_run(parts.waiting, run, part(totals.waiting_cost));
  set_run(parts.unjudged, run, part(totals.unjudged_cost));
}

void add_to_breakdown(Breakdown& breakdown, size_t run, std::vector<query::Row> rows) {
  std::erase_if(rows, [](const query::Row& row) { return row.totals.samples == 0; });
  std::vector<SurveyRow> fresh;
  fresh.reserve(rows.size());
  for (query::Row& row : rows) fresh.push_back({std::move(row.identities), one_run(row.totals)});
  const std::vector<size_t> known = match_rows(breakdown.keys, breakdown.rows, fresh, {});
  for (size_t i = 0; i < fresh.size(); ++i) {
    if (known[i] == kNoMatch) breakdown.rows.push_back({.identities = fresh[i].identities});
    SurveyRow& row = known[i] == kNoMatch ? breakdown.rows.back() : breakdown.rows[known[i]];
    for (size_t k = 0; k < row.identities.size(); ++k) {
      // This run may have sampled a namesake that the earlier ones missed.
      const query::Identity& seen = fresh[i].identities[k];
      if (seen.is_lengthened() && !row.identities[k].is_lengthened()) row.identities[k] = seen;
    }
    set_run(row.cost, run, fresh[i].cost);
    set_parts(row.parts, run, rows[i].totals);
    if (rows[i].latencies.empty()) continue;
    row.latencies.resize(run + 1);
    row.latencies[run] = std::move(rows[i].latencies);
  }
  for (SurveyRow& row : breakdown.rows) {
    for (Series* series : {&row.cost, &row.parts.waiting, &row.parts.unjudged}) {
      series->values.resize(run + 1);
    }
  }
}

/// Two runs may each have sampled another of two namesakes, and so have given both one label.
void tell_runs_apart(Breakdown& breakdown) {
  for (size_t k = 0; k < breakdown.keys.size(); ++k) {
    HashMap<query::Identity, size_t> indices;
    std::vector<query::Identity> names;
    for (const SurveyRow& row : breakdown.rows) {
      const query::Identity& one = row.identities[k];
      if (one.kind() == query::Parts::Kind::kNumber) continue;
      const auto [index, added] = indices.try_emplace(one, names.size());
      if (added) names.push_back(one);
      if (one.is_lengthened()) names[index->second] = one;
    }
    query::tell_apart(names);
    for (SurveyRow& row : breakdown.rows) {
      const auto index = indices.find(row.identities[k]);
      if (index != indices.end()) row.identities[k] = names[index->second];
    }
  }
}

}  // namespace

const Breakdown* SurveyTable::under(const query::Keys& keys) const {
  const auto found = std::ranges::find(breakdowns, keys, &Breakdown::keys);
  return found != breakdowns.end() ? &*found : nullptr;
}

double SurveyTable::quantum() const {
  const auto run_count = static_cast<double>(cost.values.size());
  return samples == 0 ? 0 : cost.mean() * run_count / static_cast<double>(samples);
}

std::optional<double> WaitingSeries::mean_of(const Series& cost) const {
  const bool mostly_unjudged = !unjudged.values.empty() && 2 * unjudged.mean() > cost.mean();
  if (waiting.values.empty() || mostly_unjudged) return std::nullopt;
  return waiting.mean();
}

void Survey::add_run(const profile::Profile& profile, std::span<const query::Keys> groupings,
                     const query::Filter& selection) {
  const Run& run = profile.run();
  if (runs == 0) {
    if (!run.command.empty()) program = base_name(run.command.front());
    source = run.source();
    cpu_model = run.machine.cpu_model;
    filter = filter_options(selection);
  }
  for (size_t g = 0; g < groupings.size(); ++g) {
    const query::Report report = query::build_report(
        {&profile, 1}, {.keys = groupings[g], .filter = selection, .with_waiting = true});
    for (size_t t = tables.size(); runs == 0 && t < report.tables.size(); ++t) {
      const Event& event = report.tables[t].event;
      tables.push_back({.event = event, .unit = std::string(cost_unit(event))});
    }
    const auto same_event = [](const SurveyTable& known, const query::Table& table) {
      return known.event.name == table.event.name && known.unit == cost_unit(table.event) &&
             known.event.latency_threshold == table.event.latency_threshold;
    };
    if (!std::ranges::equal(tables, report.tables, same_event)) {
      fail("{} has other events than the runs before it; record all of them with the same options",
           profile.name());
    }
    for (size_t t = 0; t < tables.size(); ++t) {
      SurveyTable& table = tables[t];
      if (g == 0) {
        table.samples += report.tables[t].totals.samples;
        set_run(table.cost, runs, one_run(report.tables[t].totals));
        set_parts(table.parts, runs, report.tables[t].totals);
        if (run.has_fault_costs()) {
          set_run(table.faults, runs, {{static_cast<double>(report.tables[t].totals.fault_cost)}});
        }
      }
      if (runs == 0) table.breakdowns.push_back({.keys = groupings[g]});
      add_to_breakdown(table.breakdowns[g], runs, report.tables[t].rows.all());
      if (runs != 0) tell_runs_apart(table.breakdowns[g]);
    }
  }
  ++runs;
}

std::string key_list(const query::Keys& keys) {
  std::string list;
  for (const query::Key* key : keys) list.append(list.empty() ? "" : ",").append(key->name);
  return list;
}

}  // namespace memprof::analysis
