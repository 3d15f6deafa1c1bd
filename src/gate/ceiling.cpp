// The bounds that need no baseline: a cost, a share of the cost, waiting, or a latency.

#include <cmath>

#include "gate/trial.h"

namespace memprof::gate {
namespace {

using analysis::Estimate;
using analysis::Series;
using analysis::SurveyRow;
using analysis::SurveyTable;
using query::Keys;
using query::Latencies;
using Kind = Bound::Kind;

/// A limit of 0 could never be shown to hold without this margin.
constexpr double kLeastShareMargin = 0.01;

Detail why_not(const SurveyTable& table, const Bound& bound, const Keys& keys) {
  const Event& event = table.event;
  using enum Unmeasured::What;
  using Needs = query::Key::Needs;
  if (bound.kind == Kind::kLocked) {
    if (is_hardware(event.source) ? event.has_data_source
                                  : samples_time(event.source) && event.has_addresses)
      return {};
    return Unmeasured{kLocks, event,
                      samples_time(event.source) ? Needs::kAddress : Needs::kOperation};
  }
  if (bound.kind == Kind::kRemote && !is_hardware(event.source))
    return Unmeasured{kNodes, event, Needs::kDataSource};
  if (bound.kind == Kind::kLatency && event.latency_unit == LatencyUnit::kNone)
    return Unmeasured{kLatencies, event, Needs::kLatency};
  const std::string_view latency_unit =
      event.latency_unit == LatencyUnit::kCycles ? "cycles" : "ns";
  const std::string_view unit =
      bound.kind == Kind::kLatency ? latency_unit : std::string_view(table.unit);
  if (!bound.unit.empty() && bound.unit != unit)
    return OtherUnit{bound.unit, event.source, std::string(unit)};
  if (bound.kind != Kind::kRemote) return {};
  const auto unknown = why_unknown(table, keys, &query::key_named("numa"));
  return unknown ? Detail(*unknown) : Detail();
}

bool counts_against(const Bound& bound, const Keys& keys, std::span<const query::Identity> row) {
  const auto under = [&](std::string_view key) -> const query::Identity& {
    return row[std::ranges::find(keys, key, &query::Key::name) - keys.begin()];
  };
  if (bound.kind == Kind::kLocked) return under("locked").is(query::Word::kYes);
  return bound.kind != Kind::kRemote || under("numa").is(query::Word::kRemote);
}

Estimate share_of(const Series& part, const SurveyTable& table) {
  const double whole = table.cost.mean();
  const double share = part.mean() / whole;
  const double rest_variance = table.cost.sampling_variance - part.sampling_variance;
  Series shares = {.sampling_variance = ((1 - share) * (1 - share) * part.sampling_variance +
                                         share * share * rest_variance) /
                                        (whole * whole)};
  for (size_t run = 0; run < part.values.size(); ++run) {
    if (table.cost.values[run] > 0)
      shares.values.push_back(part.values[run] / table.cost.values[run]);
  }
  return {shares, table.quantum() / whole};
}

/// The share of the samples, weighted by period, that are slower than the bound. The 99th
/// percentile is within its limit just when that share is within 1%, and a share has a plain
/// interval.
Estimate share_over(std::span<const Latencies> by_run, const Bound& bound) {
  const double allowed = 1 - bound.percentile / 100;
  Series shares;
  for (const Latencies& latencies : by_run) {
    if (latencies.empty()) continue;
    double over = 0;
    for (const Latencies::Count& count : latencies.counts())
      over += count.latency > bound.most ? static_cast<double>(count.weight) : 0;
    shares.values.push_back(over / static_cast<double>(latencies.weight()));
    shares.sampling_variance += allowed * (1 - allowed) / latencies.effective_samples();
  }
  return {shares, 0};
}

/// Whether enough of the samples have a latency. Probes reach only some loads, and those are not
/// typical of the others.
bool speak_for(std::span<const Latencies> by_run, const Series& cost, const SurveyTable& table) {
  constexpr double kLeastProbedShare = 0.1;
  double measured = 0;
  for (const Latencies& latencies : by_run) measured += static_cast<double>(latencies.samples());
  if (table.event.latency_unit != LatencyUnit::kProbedNs) return measured > 0;
  const double samples = cost.mean() * static_cast<double>(by_run.size()) / table.quantum();
  return measured > kLeastProbedShare * samples;
}

/// Whether the waiting is within its bound, but would be well past it if the unjudged time waited.
bool could_decide(const Series& doubtful, const Series& waiting, const SurveyTable& table,
                  const Bound& bound) {
  const double most = bound.most * (bound.unit.empty() ? table.cost.mean() : 1);
  const double margin = std::max(kPassMargin * most, kLeastShareMargin * table.cost.mean());
  return waiting.mean() <= most && waiting.mean() + doubtful.mean() > most + margin;
}

auto at_most(const Estimate& estimate, double most, double margin) {
  return [=](const Standard& standard) {
    const Estimate foreseen = estimate.with_runs(standard.runs);
    if (foreseen.interval(standard.fail_tail).low > most) return Outcome::kFail;
    return estimate.mean <= most && foreseen.interval(kPassTail).high <= most + margin
               ? Outcome::kPass
               : Outcome::kOpen;
  };
}

Trial latency_trial(Finding finding, std::span<const Latencies> by_run, const Bound& bound) {
  Latencies all;
  for (const Latencies& latencies : by_run) all += latencies;
  finding.measure = Finding::Measure::kLatency;
  finding.unit = bound.unit;
  finding.value = all.percentile(bound.percentile);
  const double allowed = 1 - bound.percentile / 100;
  return {finding, at_most(share_over(by_run, bound), allowed,
                           std::max(kPassMargin * allowed, kLeastShareMargin))};
}

Trial cost_trial(Finding finding, const Series& cost, const SurveyTable& table,
                 const Bound& bound) {
  const bool absolute = !bound.unit.empty();
  Estimate estimate = absolute ? Estimate(cost, table.quantum()) : share_of(cost, table);
  if (absolute && estimate.runs == 1)
    estimate.spread = estimate.sampling + std::pow(kAssumedSpread * estimate.mean, 2);
  const analysis::Interval bounds = estimate.interval(analysis::kIntervalTail);
  finding.measure = absolute ? Finding::Measure::kCost : Finding::Measure::kShare;
  finding.value = estimate.mean;
  finding.interval = {std::max(bounds.low, 0.0),
                      absolute ? bounds.high : std::min(bounds.high, 1.0)};
  const double least_margin = kLeastShareMargin * (absolute ? table.cost.mean() : 1);
  return {finding, at_most(estimate, bound.most, std::max(kPassMargin * bound.most, least_margin))};
}

}  // namespace

void try_ceiling(const Limit& limit, const Bound& bound, const Evidence& evidence,
                 std::vector<Trial>& trials) {
  const analysis::Survey& survey = *evidence.after;
  const Keys keys = limit.keys_for(bound);
  const auto within = [&](std::span<const query::Identity> row) {
    return limit.selects(keys, row) && counts_against(bound, keys, row);
  };
  const size_t earlier = trials.size();
  Detail gap = Gap::kNoCost;
  // A region's cost in a run says nothing if it runs against the clock.
  const bool is_of_region = std::ranges::count(limit.keys, &query::key_named("region")) != 0 &&
                            !survey.work_tables.empty();
  for (const SurveyTable& table : is_of_region ? survey.work_tables : survey.tables) {
    if (!(table.cost.mean() > 0) || !limit.selects_region(table.region)) continue;
    if (!is_witness(evidence, table, keys, &bound)) continue;
    if (Detail why = why_not(table, bound, keys); has_detail(why)) {
      gap = std::move(why);
      continue;
    }
    Series cost = {std::vector<double>(survey.runs)};
    Series doubtful = cost;
    std::vector<Latencies> latencies(survey.runs);
    for (const SurveyRow& row : table.under(keys)->rows) {
      if (!within(row.identities)) continue;
      cost += bound.kind == Kind::kWaiting ? row.parts.waiting : row.cost;
      if (bound.kind == Kind::kWaiting) doubtful += row.parts.unjudged;
      for (size_t run = 0; run < row.latencies.size(); ++run) latencies[run] += row.latencies[run];
    }
    if (bound.kind == Kind::kLatency && !speak_for(latencies, cost, table)) {
      gap = Gap::kFewLatencies;
      continue;
    }
    if (bound.kind == Kind::kWaiting && could_decide(doubtful, cost, table, bound)) {
      gap = Gap::kUnjudgedTime;
      continue;
    }
    Finding finding = {.rule = bound.rule,
                       .place = bound.place,
                       .subject = {.conditions = limit.conditions(), .region = table.region},
                       .event = table.event.name,
                       .unit = table.unit,
                       .limit = bound.most,
                       .is_for_unit_of_work = is_of_region};
    blame({}, {nullptr, &table}, keys, within, finding, bound.kind == Kind::kWaiting);
    trials.push_back(bound.kind == Kind::kLatency ? latency_trial(finding, latencies, bound)
                                                  : cost_trial(finding, cost, table, bound));
  }
  // It is enough that one event can tell: a store has no latency, and a load does.
  if (trials.size() == earlier) trials.push_back(unjudged(limit, bound, gap));
}

}  // namespace memprof::gate
