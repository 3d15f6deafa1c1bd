#include "gate/judge.h"

#include <cmath>
#include <map>

#include "base/text.h"
#include "gate/baseline.h"
#include "gate/trial.h"

namespace memprof::gate {
namespace {

using analysis::Survey;
using analysis::SurveyTable;

/// The chance of any false alarm in a check, were every rule just at its limit.
constexpr double kFalseAlarmRate = 0.05;
/// Looking again after each run, to four times the first number, is worth about this many tries.
constexpr double kSequentialTries = 3;
constexpr uint64_t kLeastSamples = 100;

uint64_t samples_in(const Survey* survey) {
  uint64_t samples = 0;
  for (size_t t = 0; survey != nullptr && t < survey->tables.size(); ++t)
    samples += survey->tables[t].samples;
  return samples;
}

void try_samples(const Evidence& evidence, std::vector<Trial>& trials) {
  const auto samples = static_cast<double>(samples_in(evidence.after));
  // A program that has become much faster may well have few.
  if (samples >= kLeastSamples || (samples > 0 && samples_in(evidence.before) >= kLeastSamples))
    return;
  const double per_run = samples / static_cast<double>(evidence.after->runs);
  trials.push_back(
      {{.rule = "samples", .detail = FewSamples{samples_in(evidence.after), kLeastSamples}},
       [=](const Standard& standard) {
         if (samples == 0) return Outcome::kUnjudged;
         return standard.runs * per_run >= kLeastSamples ? Outcome::kPass : Outcome::kOpen;
       }});
}

/// Why a limit selects nothing on either side; empty if it selects something.
Detail why_unmatched(const Limit& limit, const Evidence& evidence) {
  const query::Keys keys = limit.keys_for(limit.bounds.front());
  std::vector<std::string> labels;
  for (const Survey* side : {evidence.after, evidence.before}) {
    for (size_t t = 0; side != nullptr && t < side->tables.size(); ++t) {
      for (const analysis::Breakdown& breakdown : side->tables[t].breakdowns) {
        for (const analysis::SurveyRow& row : breakdown.rows) {
          if (limit.selects(breakdown.keys, row.identities)) return {};
          if (breakdown.keys == keys) labels.push_back(row.identities[0].label());
        }
      }
    }
  }
  if (limit.keys.empty()) return {};
  for (const SurveyTable& table : evidence.after->tables) {
    if (!is_witness(evidence, table, limit.keys)) continue;
    if (const auto why = why_unknown(table, limit.keys)) return *why;
  }
  if (limit.optional) return {};
  const std::string& pattern = limit.patterns[0];
  auto nearest = nearest_word(pattern, std::vector<std::string_view>(labels.begin(), labels.end()));
  for (const std::string_view label : labels) {
    if (!nearest && label.starts_with(pattern.substr(0, pattern.find(':')))) nearest = label;
  }
  return NoMatch{limit.keys, std::string(nearest != pattern ? nearest.value_or("") : "")};
}

void try_limit(const Budget& budget, const Limit& limit, const Evidence& evidence,
               std::vector<Trial>& trials) {
  if (Detail why = why_unmatched(limit, evidence); has_detail(why)) {
    trials.push_back(unjudged(limit, {.rule = "limit", .place = limit.place}, std::move(why)));
    return;
  }
  for (const Bound& bound : limit.bounds) {
    if (bound.kind == Bound::Kind::kGrowth) {
      try_growth(budget, limit, bound, evidence, trials);
    } else {
      try_ceiling(limit, bound, evidence, trials);
    }
  }
}

/// Prefers more runs of the new build alone, since those need no new baseline.
void foresee(Trial& trial, const Evidence& evidence, double fail_tail) {
  const size_t runs = evidence.after->runs;
  const size_t baseline_runs = evidence.before != nullptr ? evidence.before->runs : kMaxRuns;
  for (const bool both : {false, true}) {
    const size_t most = both              ? kMaxRuns
                        : evidence.paired ? 0
                                          : std::max(2 * runs, 4 * baseline_runs);
    for (size_t count = both ? std::min(runs, baseline_runs) + 1 : runs + 1;
         count <= std::min(most, kMaxRuns); count += 1 + count / 8) {
      const auto many = static_cast<double>(count);
      if (trial.decide({fail_tail, many, both ? many : 0}) == Outcome::kOpen) continue;
      trial.finding.runs_needed = std::max(count, runs);
      if (both && !evidence.paired && count > baseline_runs)
        trial.finding.baseline_runs_needed = count;
      return;
    }
  }
}

double added_cost(const Finding& finding) {
  // Units of work differ between regions, so there it is a share of the cost.
  const double added = finding.after / finding.correction - finding.before - finding.moved;
  return finding.is_for_unit_of_work && finding.whole_before > 0 ? added / finding.whole_before
                                                                 : added;
}

/// Worst first: a row before the sum of all, and then by the cost that it added.
void rank_findings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& one) {
    const bool explains = one.outcome == Outcome::kFail && one.measure == Finding::Measure::kGrowth;
    return std::tuple(one.outcome, !one.subject.is_all_rows, explains, added_cost(one));
  });
}

void compare_with_baseline(const Budget& budget, const Evidence& evidence, Verdict& verdict,
                           std::vector<Trial>& trials) {
  verdict.comparison = analysis::compare(*evidence.before, *evidence.after, budget.sort,
                                         {evidence.paired, kAssumedSpread});
  try_growth(budget, evidence, trials);
  const std::vector<analysis::Caveat>& caveats = verdict.comparison->warnings;
  const auto misses_event = [&](const analysis::Caveat& caveat) {
    const auto* left_out = std::get_if<analysis::EventLeftOut>(&caveat);
    return left_out != nullptr && left_out->side == evidence.before->name;
  };
  const auto misses_work = [](const analysis::Caveat& caveat) {
    const auto* unknown = std::get_if<analysis::WorkUnknown>(&caveat);
    return unknown != nullptr && unknown->varies;
  };
  if (std::ranges::any_of(caveats, misses_event))
    trials.push_back(unjudged({}, {.rule = "events"}, Gap::kEventMissing));
  if (std::ranges::any_of(caveats, misses_work))
    trials.push_back(unjudged({}, {.rule = "work"}, Gap::kWorkUnknown));
  if (evidence.before->runs == 1 && evidence.after->runs == 1)
    verdict.assumed_spread = kAssumedSpread;
}

}  // namespace

Verdict judge(const Budget& budget, const Evidence& evidence) {
  Verdict verdict = {.source = evidence.after->source,
                     .runs = evidence.after->runs,
                     .paired = evidence.paired,
                     .reference_ratio = reference_ratio(evidence)};
  std::vector<Trial> trials;
  try_samples(evidence, trials);
  if (evidence.before != nullptr) {
    compare_with_baseline(budget, evidence, verdict, trials);
  } else {
    verdict.idle_growth_place = budget.growth_place;
  }
  for (const Limit& limit : budget.limits) try_limit(budget, limit, evidence, trials);
  if (!budget.sharing_place.empty()) trials.push_back({judge_sharing(budget, evidence.sharing)});

  const auto tests =
      std::ranges::count_if(trials, [](const Trial& one) { return one.decide != nullptr; });
  const double fail_tail = kFalseAlarmRate / static_cast<double>(std::max<ptrdiff_t>(tests, 2)) /
                           (evidence.sequential ? kSequentialTries : 1);
  for (Trial& trial : trials) {
    if (trial.decide) trial.finding.outcome = trial.decide({fail_tail});
    if (trial.decide && trial.finding.outcome == Outcome::kOpen)
      foresee(trial, evidence, fail_tail);
    verdict.outcome = std::max(verdict.outcome, trial.finding.outcome);
    verdict.findings.push_back(std::move(trial.finding));
  }
  rank_findings(verdict.findings);
  return verdict;
}

void explain(Verdict& verdict, const profile::Profile& run, const query::Filter& filter) {
  constexpr size_t kMostExplainedRegions = 10;
  std::map<std::string, std::shared_ptr<const analysis::Consultation>> by_region;
  for (Finding& finding : verdict.findings) {
    const std::string& region = finding.subject.region;
    if (finding.outcome != Outcome::kFail || by_region.size() == kMostExplainedRegions) break;
    if (!by_region.contains(region)) {
      query::Filter within = filter;
      if (!region.empty()) within.conditions.push_back({&query::key_named("region"), region});
      by_region[region] =
          std::make_shared<const analysis::Consultation>(std::span(&run, 1), within);
    }
    finding.explanation = by_region[region];
  }
}

bool is_worth_more_runs(const Verdict& verdict) {
  if (verdict.outcome != Outcome::kFail) return verdict.outcome == Outcome::kOpen;
  const Finding& first = verdict.findings.front();
  if (first.measure != Finding::Measure::kGrowth) return false;
  return std::ranges::any_of(verdict.findings, [&](const Finding& other) {
    const bool explains = first.subject.is_all_rows || added_cost(other) > added_cost(first);
    return other.outcome == Outcome::kOpen && !other.subject.is_all_rows && explains &&
           other.value.value_or(HUGE_VAL) > other.limit && other.runs_needed != 0 &&
           other.baseline_runs_needed == 0;
  });
}

}  // namespace memprof::gate
