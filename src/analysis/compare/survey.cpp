#include "analysis/compare/survey.h"

#include <map>

#include <fmt/format.h>

#include "analysis/compare/core_move.h"
#include "analysis/compare/deadline.h"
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

Series one_run(double cost, double variance, double work) {
  return {{cost / work}, variance / work / work};
}

Series one_run(const query::Totals& totals, double work) {
  return one_run(static_cast<double>(totals.cost), static_cast<double>(totals.cost_squares), work);
}

void set_run(Series& series, size_t run, const Series& single) {
  series.values.resize(run + 1);
  series.values[run] = single.values[0];
  series.sampling_variance += single.sampling_variance;
}

void set_parts(WaitingSeries& parts, size_t run, const query::Totals& totals, double work) {
  const auto part = [&](uint64_t cost) {
    return one_run(static_cast<double>(cost),
                   share_of(cost, totals.cost) * static_cast<double>(totals.cost_squares), work);
  };
  set_run(parts.waiting, run, part(totals.waiting_cost));
  set_run(parts.unjudged, run, part(totals.unjudged_cost));
}

void add_to_breakdown(Breakdown& breakdown, size_t run, std::vector<query::Row> rows, double work) {
  std::erase_if(rows, [](const query::Row& row) { return row.totals.samples == 0; });
  std::vector<SurveyRow> fresh;
  fresh.reserve(rows.size());
  for (query::Row& row : rows)
    fresh.push_back({std::move(row.identities), one_run(row.totals, work)});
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
    set_parts(row.parts, run, rows[i].totals, work);
    if (rows[i].blocks != 0) row.block_bytes = rows[i].bytes / rows[i].blocks;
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

/// One run's rows of one table, under one grouping.
struct RunRows {
  size_t run = 0;
  const query::Keys& keys;
  std::vector<query::Row> rows;
  double work = 1;
  bool has_faults = false;
};

void add_to_table(SurveyTable& table, size_t grouping, RunRows part) {
  if (grouping == 0) {
    query::Totals totals;
    for (const query::Row& row : part.rows) totals += row.totals;
    table.samples += totals.samples;
    set_run(table.cost, part.run, one_run(totals, part.work));
    set_parts(table.parts, part.run, totals, part.work);
    if (part.has_faults)
      set_run(table.faults, part.run,
              one_run(static_cast<double>(totals.fault_cost), 0, part.work));
  }
  if (part.run == 0) table.breakdowns.push_back({.keys = part.keys});
  add_to_breakdown(table.breakdowns[grouping], part.run, std::move(part.rows), part.work);
  if (part.run != 0) tell_runs_apart(table.breakdowns[grouping]);
}

/// By region. One whose work is not known, beside others whose work is, does the same in each run.
std::map<std::string, double> works_of(const Run& run) {
  std::map<std::string, double> works;
  if (std::ranges::any_of(run.regions, [](const WorkRegion& region) { return region.work > 0; })) {
    for (const WorkRegion& region : run.regions)
      works[region.name] = region.work > 0 ? region.work : 1;
  } else if (run.work > 0) {
    works[""] = run.work;
  }
  return works;
}

void add_work_tables(Survey& survey, const profile::Profile& profile,
                     std::span<const query::Keys> groupings, const query::Filter& selection) {
  const std::map<std::string, double> works = works_of(profile.run());
  std::vector<SurveyTable>& tables = survey.work_tables;
  for (size_t t = 0; survey.runs == 0 && t < survey.tables.size(); ++t) {
    for (const auto& [region, work] : works)
      tables.push_back({.event = survey.tables[t].event,
                        .unit = survey.tables[t].unit,
                        .region = region,
                        .counts_operations = survey.tables[t].counts_operations});
  }
  if (tables.size() != works.size() * survey.tables.size() ||
      !std::ranges::all_of(
          tables, [&](const SurveyTable& table) { return works.contains(table.region); })) {
    fail("{} has other regions or work than the runs before it; every run must do the same",
         profile.name());
  }
  for (SurveyTable& table : tables) table.work.values.push_back(works.at(table.region));
  for (size_t g = 0; g < groupings.size() && !works.empty(); ++g) {
    query::Keys keys = groupings[g];
    keys.push_back(&query::key_named("region"));
    const query::Report report = query::build_report(
        {&profile, 1}, {.keys = keys, .filter = selection, .with_waiting = true});
    for (size_t t = 0; t < report.tables.size(); ++t) {
      std::map<std::string, std::vector<query::Row>> by_region;
      for (query::Row& row : report.tables[t].rows.all()) {
        const std::string region = works.contains("") ? "" : row.identities.back().label();
        by_region[region].push_back(std::move(row));
      }
      for (SurveyTable& table : std::span(tables).subspan(t * works.size(), works.size())) {
        add_to_table(
            table, g,
            {survey.runs, groupings[g], roll_up(by_region[table.region], groupings[g].size()),
             works.at(table.region), profile.run().has_fault_costs()});
      }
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
                     query::Filter selection) {
  selection.skips_own_time = true;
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
      tables.push_back(
          {.event = event,
           .unit = std::string(cost_unit(event)),
           .counts_operations = event.source == Source::kIbs && !counts_cycles(event)});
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
      add_to_table(tables[t], g,
                   {runs, groupings[g], report.tables[t].rows.all(), 1, run.has_fault_costs()});
    }
  }
  add_work_tables(*this, profile, groupings, selection);
  if (const auto share = time_on_small_cores(profile, selection))
    on_small_cores.values.push_back(*share);
  round_lengths_ns.push_back(round_length_ns(profile));
  ++runs;
}

std::string key_list(const query::Keys& keys) {
  std::string list;
  for (const query::Key* key : keys) list.append(list.empty() ? "" : ",").append(key->name);
  return list;
}

}  // namespace memprof::analysis
