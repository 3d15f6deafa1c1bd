// Growth over a baseline, on a runner whose memory may be slower or faster than it was then.
//
// The reference says by how much. It does not say how far a row follows it: a gather does in full,
// and a table that stays in L1 not at all. A row's own runs put bounds on that, which give it two
// readings. It is judged by the kinder one; the harsher can only keep the verdict open.

#include <cmath>

#include "analysis/compare/kinship.h"
#include "gate/baseline.h"
#include "gate/trial.h"

namespace memprof::gate {
namespace {

using analysis::Contrast;
using analysis::Interval;
using analysis::RowPair;
using analysis::Series;
using analysis::TablePair;
using query::Keys;

/// The slope of a row's cost against the reference within each side, both as shares of their means:
/// 1 if it follows in full, and 0 if not at all. Nothing that differs between the sides enters it.
class Following {
 public:
  void add(const Series& cost, const Series& reference) {
    const double cost_mean = cost.mean();
    const double reference_mean = reference.mean();
    if (!(cost_mean > 0)) return;
    for (size_t i = 0; i < cost.values.size(); ++i) {
      const double x = reference.values[i] / reference_mean - 1;
      const double y = cost.values[i] / cost_mean - 1;
      xx_ += x * x;
      xy_ += x * y;
      yy_ += y * y;
    }
    freedom_ += static_cast<double>(cost.values.size() - 1);
  }

  /// 0 if there are too few runs to tell.
  double likeliest() const { return is_known() ? std::clamp(xy_ / xx_, 0.0, 1.0) : 0; }
  Interval bounds() const {
    if (!is_known()) return {0, 1};
    const double error = std::sqrt(std::max(0.0, yy_ - xy_ * xy_ / xx_) / freedom_ / xx_);
    const double margin = analysis::student_quantile(kPassTail, freedom_) * error;
    return {std::clamp(xy_ / xx_ - margin, 0.0, 1.0), std::clamp(xy_ / xx_ + margin, 0.0, 1.0)};
  }

 private:
  bool is_known() const { return freedom_ >= 5 && xx_ > 0; }

  double xx_ = 0;
  double xy_ = 0;
  double yy_ = 0;
  double freedom_ = -1;  ///< The slope takes one.
};

/// Each run's cost, had the reference kept to its mean.
Series steadied(Series cost, const Series& reference, double slope) {
  const double mean_ns = reference.mean();
  for (size_t i = 0; i < cost.values.size(); ++i)
    cost.values[i] *= std::pow(mean_ns / reference.values[i], slope);
  return cost;
}

struct Readings {
  Contrast contrast;  ///< With the kinder correction applied.
  double kinder = 1;  ///< What the new cost is divided by.
  double harsher = 1;
};

Readings read_growth(const RowPair& row, const TablePair& tables, const Evidence& evidence) {
  const auto contrast_of = [&](const Series& before, const Series& after) {
    return Contrast(before, after, tables.quantum(), evidence.paired, kAssumedSpread);
  };
  const std::optional<double> ratio = reference_ratio(evidence);
  if (!ratio || (tables.after->unit != "ns" && tables.after->unit != "cycles")) {
    return {contrast_of(row.before.cost, row.after.cost)};
  }
  const Series then = {evidence.before->reference_ns};
  const Series now = {evidence.after->reference_ns};
  Following following;
  following.add(row.before.cost, then);
  following.add(row.after.cost, now);
  const double slope = following.likeliest();
  const auto [least, most] = following.bounds();
  // Noise in the reference flattens the slope, so a slower runner is always allowed for in full.
  Readings readings = {
      contrast_of(steadied(row.before.cost, then, slope), steadied(row.after.cost, now, slope)),
      std::pow(*ratio, *ratio > 1 ? 1 : least), std::pow(*ratio, *ratio > 1 ? least : most)};
  readings.contrast.after = readings.contrast.after.scaled(1 / readings.kinder);
  return readings;
}

/// Bounds on the new cost, less `1 + growth` times the old one.
Interval excess_over(Contrast contrast, double growth, double tail) {
  if (const auto bounds = contrast.growth(tail)) {
    return {(bounds->low - growth) * contrast.before.mean,
            (bounds->high - growth) * contrast.before.mean};
  }
  contrast.before = contrast.before.scaled(1 + growth);
  return contrast.difference(tail);
}

class GrowthRule {
 public:
  GrowthRule(const Budget& budget, const Evidence& evidence, const TablePair& tables, Keys keys,
             Finding rule)
      : evidence_(evidence),
        tables_(tables),
        keys_(std::move(keys)),
        rule_(std::move(rule)),
        negligible_(budget.ignore_below * tables.after->cost.mean()) {
    rule_.event = tables.after->event.name;
    rule_.unit = tables.after->unit;
    rule_.measure = Finding::Measure::kGrowth;
    rule_.whole_before = tables.before->cost.mean();
    rule_.is_for_unit_of_work = !tables.after->work.values.empty();
  }

  bool ignores(const RowPair& row) const {
    return row.after.cost.mean() == 0 || row.after.cost.mean() < negligible_ ||
           tables_.move.is_marginal;
  }

  /// `row` has the `moved` cost among its own before.
  Trial trial(Subject subject, const RowPair& row, const RowTest& within, double moved = 0) const {
    const Readings readings = read_growth(row, tables_, evidence_);
    const Contrast& contrast = readings.contrast;
    Finding finding = rule_;
    finding.subject = std::move(subject);
    finding.subject.region = tables_.after->region;
    finding.moved = moved;
    finding.before = row.before.cost.mean() - moved;
    finding.after = row.after.cost.mean();
    finding.correction = readings.kinder;
    if (contrast.before.mean > 0) finding.value = contrast.after.mean / contrast.before.mean - 1;
    finding.interval = contrast.growth(analysis::kIntervalTail);
    if (ignores(row)) return {finding};
    if (finding.value.value_or(1) > 0) blame(evidence_, tables_, keys_, within, finding);

    const double allowed = (1 + rule_.limit) * contrast.before.mean;
    const double margin =
        std::clamp(rule_.limit, kPassMargin / 3, kPassMargin) * contrast.before.mean;
    const double harsher_cost = contrast.after.mean * readings.kinder / readings.harsher;
    // Most of what a memory profile shows does follow memory. On a slower runner, the harsher
    // reading supposes that it does not, so it gets more room.
    const double room = (readings.harsher < 1 ? 1 : 2) * kPassMargin * contrast.before.mean;
    const double most = allowed + std::max(room, negligible_);
    const analysis::CoreMove move = tables_.move;
    const bool masked = harsher_cost * move.lowered > most;
    if (masked && contrast.after.mean <= allowed) {
      finding.detail = harsher_cost > most ? Gap::kRunnerChanged : Gap::kCoreMove;
    } else if (contrast.after.mean > allowed && move.explains(allowed, contrast.after.mean)) {
      finding.detail = Gap::kCoreMove;
    }
    return {finding, [=, growth = rule_.limit, negligible = negligible_](const Standard& standard) {
              Contrast foreseen = contrast;
              foreseen.before = contrast.before.with_runs(standard.baseline_runs);
              foreseen.after = contrast.after.with_runs(standard.runs);
              const double excusable = growth + (1 + growth) * (move.raised - 1);
              if (std::isfinite(excusable) &&
                  excess_over(foreseen, excusable, standard.fail_tail).low > 0) {
                return Outcome::kFail;
              }
              const double worst = excess_over(foreseen, growth, kPassTail).high;
              const bool passes =
                  worst <= negligible || (contrast.after.mean <= allowed && worst <= margin);
              return passes && !masked ? Outcome::kPass : Outcome::kOpen;
            }};
  }

 private:
  const Evidence& evidence_;
  TablePair tables_;
  Keys keys_;
  Finding rule_;
  double negligible_;
};

/// Whether `row` counts the samples of `finer`, which has the same keys and perhaps more.
bool covers(std::span<const query::Identity> row, std::span<const query::Identity> finer) {
  return !row.empty() && std::ranges::equal(row, finer.first(row.size()), &query::Identity::covers);
}

/// Whether a row is left to a limit with a max_growth of its own.
bool has_own_limit(const Budget& budget, std::span<const query::Identity> row) {
  const auto own = row.first(std::min(row.size(), budget.sort.size()));
  return std::ranges::any_of(budget.limits, [&](const Limit& limit) {
    return !limit.keys.empty() && limit.selects(budget.sort, own) &&
           std::ranges::count(limit.bounds, Bound::Kind::kGrowth, &Bound::kind) != 0;
  });
}

bool has_no_access(const Budget& budget, std::span<const query::Identity> row) {
  return std::ranges::any_of(
      row.first(std::min(row.size(), budget.sort.size())),
      [](const query::Identity& one) { return one.is(query::Word::kNoAccess); });
}

/// Whether a limit with a max_growth selects all of the region.
bool has_own_limit(const Budget& budget, const std::string& region) {
  return !region.empty() && std::ranges::any_of(budget.limits, [&](const Limit& limit) {
    return limit.keys == query::parse_keys("region") && limit.selects_region(region) &&
           std::ranges::count(limit.bounds, Bound::Kind::kGrowth, &Bound::kind) != 0;
  });
}

}  // namespace

void try_growth(const Budget& budget, const Evidence& evidence, std::vector<Trial>& trials) {
  for (const TablePair& tables : pair_tables(*evidence.before, *evidence.after)) {
    const Finding rule = {
        .rule = "max_growth", .place = budget.growth_place, .limit = budget.max_growth};
    if (has_own_limit(budget, tables.after->region)) continue;
    if (!is_witness(evidence, *tables.after, budget.sort)) continue;
    if (auto why = why_unknown(*tables.after, budget.sort)) {
      why->what = Unmeasured::What::kSortKey;
      trials.push_back(unjudged({}, {.rule = rule.rule, .place = rule.place}, *why));
      continue;
    }
    const GrowthRule growth(budget, evidence, tables, budget.sort, rule);
    // A unit of work is judged whole: a miss may show in the arithmetic that follows it.
    const bool is_whole = !tables.after->work.values.empty();
    const auto is_in_sum = [&](std::span<const query::Identity> row) {
      return !has_own_limit(budget, row) && (is_whole || !has_no_access(budget, row));
    };
    // The sum catches growth that is spread over rows which are each too small to count.
    RowPair sum = {{.cost = tables.before->cost}, {.cost = tables.after->cost}};
    const std::vector<RowPair> rows =
        pair_rows(*evidence.before, *evidence.after, tables, budget.sort);
    const std::vector<RowPair> with_moves =
        with_moved_costs(rows, tables, budget.sort, evidence.paired);
    for (const RowPair& row : rows) {
      if (!is_in_sum(row.identities()) || !is_in_sum(row.before.identities)) {
        sum.before.cost -= row.before.cost;
        sum.after.cost -= row.after.cost;
      } else if (!has_no_access(budget, row.identities()) && !growth.ignores(row)) {
        const auto within = [&](auto finer) { return covers(row.identities(), finer); };
        const RowPair& judged = with_moves[&row - rows.data()];
        trials.push_back(growth.trial({.row = row.identities()}, judged, within,
                                      judged.before.cost.mean() - row.before.cost.mean()));
      }
    }
    trials.push_back(growth.trial({.is_all_rows = true}, sum, is_in_sum));
  }
}

void try_growth(const Budget& budget, const Limit& limit, const Bound& bound,
                const Evidence& evidence, std::vector<Trial>& trials) {
  if (evidence.before == nullptr) {
    trials.push_back(unjudged(limit, bound, Gap::kNoBaseline));
    return;
  }
  const Keys keys = limit.keys_for(bound);
  const auto within = [&](auto row) { return limit.selects(keys, row); };
  for (const TablePair& tables : pair_tables(*evidence.before, *evidence.after)) {
    if (!limit.selects_region(tables.after->region)) continue;
    if (!is_witness(evidence, *tables.after, keys)) continue;
    if (tables.before->under(keys) == nullptr) {
      trials.push_back(unjudged(limit, bound, MissingRows{evidence.before->name, keys}));
      return;
    }
    // If the limit selects a namesake that the baseline has only in a sum, the sum is judged.
    std::vector<std::span<const query::Identity>> namesakes;
    for (const analysis::SurveyRow& row : tables.after->under(keys)->rows) {
      if (std::ranges::any_of(row.identities, &query::Identity::is_lengthened) &&
          within(std::span(row.identities))) {
        namesakes.emplace_back(row.identities);
      }
    }
    RowPair sum = {{.cost = {std::vector<double>(evidence.before->runs)}},
                   {.cost = {std::vector<double>(evidence.after->runs)}}};
    for (const RowPair& row : pair_rows(*evidence.before, *evidence.after, tables, keys)) {
      const auto is_in_sum = [&](const auto& namesake) {
        return covers(row.after.identities, namesake);
      };
      if (!within(std::span(row.before.identities)) && !within(std::span(row.after.identities)) &&
          std::ranges::none_of(namesakes, is_in_sum)) {
        continue;
      }
      // Both sides leave out what a baseline would.
      if (is_kept(*tables.before, row.before)) sum.before.cost += row.before.cost;
      if (is_kept(*tables.after, row.after)) sum.after.cost += row.after.cost;
    }
    if (limit.keys.empty()) sum = {{.cost = tables.before->cost}, {.cost = tables.after->cost}};
    const GrowthRule growth(budget, evidence, tables, keys,
                            {.rule = bound.rule, .place = bound.place, .limit = bound.most});
    trials.push_back(growth.trial({.conditions = limit.conditions()}, sum, within));
  }
}

}  // namespace memprof::gate
