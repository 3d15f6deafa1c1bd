#include "analysis/compare/kinship.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.h"

namespace memprof::analysis {
namespace {

/// Only so many of the costliest rows are weighed against one another.
constexpr size_t kMostKin = 200;
constexpr double kKinScore = 1;

/// What a row is known by besides its label, each with its weight as evidence.
using Traits = std::map<std::string, double>;

/// A function or a line has no kin by its own name, and an address or a level has none at all.
bool can_have_kin(const query::Keys& keys) {
  using enum query::Key::Values;
  return keys.size() == 1 && (keys[0]->values == kData || keys[0]->values == kCode);
}

class TraitTable {
 public:
  TraitTable(const SurveyTable& table, const query::Keys& keys) {
    constexpr double kLeastTellingShare = 0.1;
    HashMap<std::string, double> costs;
    for (const SurveyRow& row : table.under(keys)->rows) {
      const query::Identity& identity = row.identities[0];
      costs[identity.label()] = row.cost.mean();
      Traits& traits = by_label_[identity.label()];
      if (row.block_bytes != 0) traits["bytes " + std::to_string(row.block_bytes)] = 0.75;
      if (const std::string& file = identity.parts().origin.file; !file.empty())
        traits["file " + std::string(base_name(file))] = 0.5;
    }
    for (const Breakdown& finer : table.breakdowns) {
      if (finer.keys.size() != 2 || finer.keys[0] != keys[0]) continue;
      for (const SurveyRow& row : finer.rows) {
        const std::string label = row.identities[0].label();
        const query::Identity& trait = row.identities[1];
        if (trait.is_blank() || row.cost.mean() < kLeastTellingShare * costs[label]) continue;
        // Many arrays are of `float`.
        const bool is_scalar =
            finer.keys[1]->name == "field" && trait.label().find("::") == std::string::npos;
        by_label_[label][std::string(finer.keys[1]->name) + ' ' + trait.label()] =
            is_scalar ? 0.5 : 1;
      }
    }
  }

  /// `other` is the table of `theirs`.
  double score(const SurveyRow& own, const TraitTable& other, const SurveyRow& theirs) const {
    const auto first = by_label_.find(own.identities[0].label());
    const auto second = other.by_label_.find(theirs.identities[0].label());
    if (first == by_label_.end() || second == other.by_label_.end()) return 0;
    double sum = 0;
    for (const auto& [trait, weight] : first->second)
      sum += second->second.contains(trait) ? weight : 0;
    return sum;
  }

 private:
  HashMap<std::string, Traits> by_label_;
};

double growth_of(const RowPair& row) {
  return row.after.cost.mean() - row.before.cost.mean();
}

/// Of the named rows that pass the test, those that changed most.
template <class Test>
std::vector<size_t> most_changed(std::span<const RowPair> rows, const Test& passes) {
  std::vector<size_t> found;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].identities()[0].is_blank() && passes(rows[i])) found.push_back(i);
  }
  std::ranges::stable_sort(found, std::greater(),
                           [&](size_t i) { return std::abs(growth_of(rows[i])); });
  found.resize(std::min(found.size(), kMostKin));
  return found;
}

bool came(const RowPair& row) {
  return row.before.identities.empty();
}

bool went(const RowPair& row) {
  return row.after.identities.empty();
}

/// Adds a part of the giver's runs to the taker's, above the level at which the giver now stands.
/// So the taker gets the giver's loss and its noise, but is not diluted by what the giver keeps.
void take_over(RowPair& taker, const RowPair& giver, double part) {
  const double kept = giver.after.cost.mean();
  for (const auto side : {&RowPair::before, &RowPair::after}) {
    Series& cost = (taker.*side).cost;
    const Series& theirs = (giver.*side).cost;
    for (size_t run = 0; run < cost.values.size(); ++run)
      cost.values[run] += part * (theirs.values[run] - kept);
    cost.sampling_variance += part * part * theirs.sampling_variance;
  }
}

}  // namespace

std::vector<query::Keys> with_kinship_groupings(const query::Keys& keys) {
  std::vector<query::Keys> groupings = {keys};
  for (const query::Key* trait : query::parse_keys("variable,field,sym,srcline")) {
    if (can_have_kin(keys) && trait != keys[0]) groupings.push_back({keys[0], trait});
  }
  return groupings;
}

void pair_renamed(std::vector<RowPair>& rows, const TablePair& tables, const query::Keys& keys) {
  if (!can_have_kin(keys)) return;
  const TraitTable old_traits(*tables.before, keys);
  const TraitTable new_traits(*tables.after, keys);
  const std::vector<size_t> gone = most_changed(rows, went);
  std::vector<std::tuple<double, size_t, size_t>> candidates;
  for (const size_t is : most_changed(rows, came)) {
    for (const size_t was : gone) {
      const double score = old_traits.score(rows[was].before, new_traits, rows[is].after);
      const double old_cost = rows[was].before.cost.mean();
      const double new_cost = rows[is].after.cost.mean();
      // A row with a stray sample is not what a large one has become.
      const double likeness = std::min(old_cost, new_cost) / std::max(old_cost, new_cost);
      if (score >= kKinScore && likeness >= 0.02)
        candidates.emplace_back(score + likeness, is, was);
    }
  }
  std::ranges::sort(candidates, std::greater());
  for (const auto& [score, is, was] : candidates) {
    if (!came(rows[is]) || came(rows[was])) continue;
    std::swap(rows[is].before, rows[was].before);
    rows[is].is_renamed = true;
  }
  std::erase_if(rows, [](const RowPair& row) { return came(row) && went(row); });
}

std::vector<RowPair> with_moved_costs(std::span<const RowPair> rows, const TablePair& tables,
                                      const query::Keys& keys, bool paired) {
  constexpr double kShrinkTail = 0.05;
  std::vector<RowPair> adjusted(rows.begin(), rows.end());
  if (!can_have_kin(keys)) return adjusted;
  const TraitTable old_traits(*tables.before, keys);
  const TraitTable new_traits(*tables.after, keys);
  const auto has_shrunk = [&](const RowPair& row) {
    return Contrast(row.before.cost, row.after.cost, tables.quantum(), paired)
               .difference(kShrinkTail)
               .high < 0;
  };
  const std::vector<size_t> grown =
      most_changed(rows, [](const RowPair& row) { return growth_of(row) > 0; });
  for (const size_t giver : most_changed(rows, has_shrunk)) {
    std::vector<size_t> takers;
    double all_growth = 0;
    for (const size_t taker : grown) {
      // Being in one file, with blocks of one size, is not enough for rows that both builds have.
      const double score = old_traits.score(rows[giver].before, new_traits, rows[taker].after);
      if (score < 1.5 * kKinScore && !(came(rows[taker]) && went(rows[giver]))) continue;
      takers.push_back(taker);
      all_growth += growth_of(rows[taker]);
    }
    for (const size_t taker : takers) {
      take_over(adjusted[taker], rows[giver],
                growth_of(rows[taker]) / std::max(all_growth, -growth_of(rows[giver])));
    }
  }
  return adjusted;
}

}  // namespace memprof::analysis
