#include "analysis/compare/comparison.h"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "analysis/compare/deadline.h"
#include "analysis/compare/kinship.h"
#include "analysis/compare/matching.h"
#include "base/error.h"

namespace memprof::analysis {
namespace {

std::string units_of(const Survey& survey) {
  std::vector<std::string_view> units;
  for (const SurveyTable& table : survey.tables) {
    if (std::ranges::find(units, table.unit) == units.end()) units.emplace_back(table.unit);
  }
  return fmt::format("{} ({})", fmt::join(units, " and "), source_name(survey.source));
}

const std::vector<SurveyTable>& compared_tables(const Survey& side, const Survey& other) {
  return side.work_tables.empty() || other.work_tables.empty() ? side.tables : side.work_tables;
}

void add_work_caveats(const Survey& before, const Survey& after, std::vector<Caveat>& warnings) {
  if (before.work_tables.empty() != after.work_tables.empty()) {
    const auto varies = [](const SurveyTable& table) {
      return std::ranges::min(table.work.values) != std::ranges::max(table.work.values);
    };
    warnings.emplace_back(WorkUnknown{(before.work_tables.empty() ? before : after).name,
                                      std::ranges::any_of(before.work_tables, varies) ||
                                          std::ranges::any_of(after.work_tables, varies)});
  } else if (before.work_tables.empty()) {
    // A slower build overshoots by more, so either side is enough, unless their lengths differ.
    const uint64_t deadline_ns = std::max(common_deadline_ns(before.round_lengths_ns),
                                          common_deadline_ns(after.round_lengths_ns));
    const double ratio = after.tables.front().cost.mean() / before.tables.front().cost.mean();
    if (deadline_ns != 0 && ratio > 0.85 && ratio < 1.15)
      warnings.emplace_back(AgainstTheClock{deadline_ns});
  }
}

/// Of the regions that only one side has, those that have data in common are one that was renamed.
bool share_a_row(const SurveyTable& was, const SurveyTable& is) {
  const auto costliest = [](const SurveyTable& table) {
    const std::vector<SurveyRow>& rows = table.breakdowns.front().rows;
    const auto row = std::ranges::max_element(rows, {}, [](const SurveyRow& one) {
      return one.identities[0].is_blank() ? 0 : one.cost.mean();
    });
    return row != rows.end() ? row->identities[0].parts().name : "";
  };
  return !was.breakdowns.empty() && !is.breakdowns.empty() && costliest(was) == costliest(is);
}

std::vector<Caveat> differences(const Survey& before, const Survey& after,
                                std::span<const TablePair> pairs) {
  std::vector<Caveat> warnings;
  const auto note = [&](auto values) {
    if (values.before != values.after) warnings.emplace_back(std::move(values));
  };
  note(OtherSource{{before.source, after.source}});
  if (!before.cpu_model.empty() && !after.cpu_model.empty()) {
    note(OtherCpu{{before.cpu_model, after.cpu_model}});
  }
  constexpr double kNotableMove = 0.05;
  const std::optional<double> then = small_core_share(before);
  const std::optional<double> now = small_core_share(after);
  if (then && now && std::abs(*now - *then) >= kNotableMove) note(OtherCores{{*then, *now}});
  for (const auto& [was, is, move] : pairs) {
    note(OtherThreshold{{was->event.latency_threshold, is->event.latency_threshold}});
  }
  for (const Survey* side : {&before, &after}) {
    for (const SurveyTable& table : compared_tables(*side, side == &before ? after : before)) {
      const auto has_it = [&](const TablePair& pair) {
        return pair.before == &table || pair.after == &table;
      };
      if (std::ranges::any_of(pairs, has_it)) continue;
      const auto has_event = [&](const TablePair& pair) {
        return (side == &before ? pair.before : pair.after)->event.name == table.event.name;
      };
      if (std::ranges::any_of(pairs, has_event)) {
        warnings.emplace_back(RegionLeftOut{side->name, table.region});
      } else {
        warnings.emplace_back(EventLeftOut{side->name, table.event.name});
      }
    }
  }
  add_work_caveats(before, after, warnings);
  return warnings;
}

std::optional<double> mean_of(const Series& series) {
  return series.values.empty() ? std::nullopt : std::optional(series.mean());
}

Change change_of(const RowPair& row, const TablePair& tables, const Method& method, size_t among) {
  const Contrast contrast(row.before.cost, row.after.cost, tables.quantum(), method.paired,
                          method.assumed_spread);
  Change change = {.identities = row.identities(),
                   .is_renamed = row.is_renamed,
                   .before = contrast.before.mean,
                   .after = contrast.after.mean,
                   .difference = contrast.difference(kIntervalTail),
                   .growth = contrast.growth(kIntervalTail)};
  const auto waiting_of = [](const SurveyRow& side) {
    return side.cost.mean() == 0 ? 0 : side.parts.mean_of(side.cost);
  };
  change.waiting_before = waiting_of(row.before);
  change.waiting_after = waiting_of(row.after);
  if (row.before.identities.empty() != row.after.identities.empty()) {
    change.presence =
        row.after.identities.empty() ? Change::Presence::kWent : Change::Presence::kCame;
  } else if (row.is_renamed ||
             labels_of(row.before.identities) != labels_of(row.after.identities)) {
    change.old_identities = row.before.identities;
  }
  const double tail = kIntervalTail / static_cast<double>(among);
  const Interval strict = change.growth ? *contrast.growth(tail) : contrast.difference(tail);
  if (strict.low <= 0 && strict.high >= 0) return change;
  const double least = strict.low > 0 ? strict.low : strict.high;
  change.may_be_core_move = tables.move.explains(
      change.before, change.growth ? change.before * (1 + least) : change.before + least);
  change.significant = !change.may_be_core_move;
  return change;
}

ComparisonTable compare_table(const std::vector<RowPair>& rows, const TablePair& tables,
                              const Method& method) {
  const RowPair total = {{.cost = tables.before->cost, .parts = tables.before->parts},
                         {.cost = tables.after->cost, .parts = tables.after->parts}};
  ComparisonTable table = {tables.after->event.name, tables.after->unit,
                           change_of(total, tables, method, 1)};
  table.faults_before = mean_of(tables.before->faults);
  table.faults_after = mean_of(tables.after->faults);
  table.region = tables.after->region;
  table.work_before = mean_of(tables.before->work);
  table.work_after = mean_of(tables.after->work);
  table.rows.reserve(rows.size());
  for (const RowPair& row : rows) table.rows.push_back(change_of(row, tables, method, rows.size()));
  std::ranges::sort(table.rows, [](const Change& a, const Change& b) {
    const double first = std::abs(a.after - a.before);
    const double second = std::abs(b.after - b.before);
    if (first != second || a.after != b.after)
      return std::tie(second, b.after) < std::tie(first, a.after);
    return query::ShownOrder()(a.identities, b.identities);
  });
  return table;
}

}  // namespace

std::vector<TablePair> pair_tables(const Survey& before, const Survey& after) {
  std::vector<TablePair> pairs;
  std::set<const SurveyTable*> taken;
  const std::vector<SurveyTable>& old_tables = compared_tables(before, after);
  const std::vector<SurveyTable>& new_tables = compared_tables(after, before);
  // An event has another name on another CPU, or under another source.
  for (const auto& [by_name, by_region] : {std::pair(true, true), {false, true}, {true, false}}) {
    for (const SurveyTable& is : new_tables) {
      for (const SurveyTable& was : old_tables) {
        if ((by_region && was.region != is.region) || taken.contains(&was) || taken.contains(&is))
          continue;
        const bool alike = by_name ? was.event.name == is.event.name
                                   : was.event.operation == is.event.operation &&
                                         before.source != Source::kOther &&
                                         after.source != Source::kOther;
        if (!alike || was.unit != is.unit || !(by_region || share_a_row(was, is))) continue;
        if (before.source == after.source && was.counts_operations != is.counts_operations) {
          fail(
              "in {} IBS counted cycles, and in {} operations, so their costs differ in kind; make "
              "the first again with memprof",
              was.counts_operations ? after.name : before.name,
              was.counts_operations ? before.name : after.name);
        }
        pairs.push_back({&was, &is, core_move(before, after, was, is)});
        taken.insert({&was, &is});
      }
    }
  }
  if (pairs.empty() && &new_tables != &after.tables && units_of(before) == units_of(after)) {
    fail("{} and {} have no benchmark or region in common; run the same ones in both", before.name,
         after.name);
  }
  if (pairs.empty()) {
    fail(
        "{} counts {} and {} counts {}, with no event and unit in common; record both with the "
        "same --source and -t",
        before.name, units_of(before), after.name, units_of(after));
  }
  std::ranges::sort(pairs, {}, &TablePair::after);
  return pairs;
}

std::vector<RowPair> pair_rows(const Survey& before, const Survey& after, const TablePair& tables,
                               const query::Keys& keys) {
  const auto costs_in = [&](const SurveyTable& table) {
    std::vector<SurveyRow> rows;
    for (const SurveyRow& row : table.under(keys)->rows) {
      rows.push_back({row.identities, row.cost, {}, row.parts});
    }
    return rows;
  };
  std::vector<SurveyRow> old_rows = costs_in(*tables.before);
  std::vector<SurveyRow> new_rows = costs_in(*tables.after);
  const Builds builds = {true, before.program, after.program};
  merge_where_origins_are_unknown(keys, old_rows, new_rows, builds);
  const std::vector<size_t> matches = match_rows(keys, old_rows, new_rows, builds);
  const auto absent = [](const Survey& side) {
    return SurveyRow{.cost = {std::vector<double>(side.runs)}};
  };
  std::vector<RowPair> pairs;
  std::vector<bool> matched(old_rows.size());
  for (size_t i = 0; i < new_rows.size(); ++i) {
    const bool came = matches[i] == kNoMatch;
    pairs.push_back(
        {came ? absent(before) : std::move(old_rows[matches[i]]), std::move(new_rows[i])});
    if (!came) matched[matches[i]] = true;
  }
  for (size_t i = 0; i < old_rows.size(); ++i) {
    if (!matched[i]) pairs.push_back({std::move(old_rows[i]), absent(after)});
  }
  pair_renamed(pairs, tables, keys);
  return pairs;
}

Comparison compare(const Survey& before, const Survey& after, const query::Keys& keys,
                   const Method& method) {
  if (before.filter != after.filter) {
    fail("{} was made with '{}' and {} with '{}'; select the same samples in both", before.name,
         before.filter, after.name, after.filter);
  }
  const std::vector<TablePair> pairs = pair_tables(before, after);
  Comparison comparison = {.keys = keys,
                           .before = {before.name, before.source, before.runs},
                           .after = {after.name, after.source, after.runs},
                           .warnings = differences(before, after, pairs)};
  for (const TablePair& pair : pairs) {
    if (pair.before->under(keys) == nullptr || pair.after->under(keys) == nullptr) {
      fail("{0} has no rows by {1}; make it again with memprof baseline --sort {1}",
           pair.before->under(keys) == nullptr ? before.name : after.name, key_list(keys));
    }
    comparison.tables.push_back(compare_table(pair_rows(before, after, pair, keys), pair, method));
  }
  for (const query::Key* key : keys) {
    if (key->values == query::Key::Values::kAddresses)
      comparison.warnings.emplace_back(AddressKey{key});
  }
  comparison.has_sampling_noise_only =
      before.runs == 1 && after.runs == 1 && method.assumed_spread == 0;
  return comparison;
}

}  // namespace memprof::analysis
