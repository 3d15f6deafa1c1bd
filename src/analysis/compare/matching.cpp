#include "analysis/compare/matching.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/hash.h"
#include "base/text.h"
#include "query/identity/namesakes.h"

namespace memprof::analysis {
namespace {

/// Longer lists than this allows are matched only where their positions are equal.
constexpr size_t kMaxAlignedPairs = 1 << 22;

using query::Identity;
using query::Key;
using query::Parts;

/// An identity, and where it stands in its strand.
struct Mover {
  Identity identity;
  uint64_t position = 0;
  double cost = 0;
};

/// The members of a family that have one origin, in the order of their positions.
using Strand = std::vector<Mover>;
using Family = std::vector<Strand>;
using Families = HashMap<std::string, Family>;
using Renames = HashMap<Identity, Identity>;

/// The name of an identity's family, which is for comparing only, and its position.
std::pair<std::string, uint64_t> take_apart(const Key& key, const Identity& identity, bool rebuilt,
                                            std::string_view program) {
  if (identity.kind() == Parts::Kind::kNumber) {
    if (key.values == Key::Values::kTasks) return {{}, identity.number()};
    return {identity.label(), 0};
  }
  Parts parts = identity.parts();
  const bool is_in_program = key.values == Key::Values::kData || key.values == Key::Values::kCode;
  const bool moves = parts.kind == Parts::Kind::kAnonymous || (rebuilt && is_in_program);
  const uint64_t position = moves ? take_position(parts).value_or(0) : 0;
  // The two builds may have different names. An object that has its program's name may be a global.
  const std::string any_program(1, '\0');
  if (!program.empty() && base_name(parts.origin.module) == program) {
    parts.origin.module = any_program;
  }
  if (!program.empty() && parts.name == program &&
      (key.values == Key::Values::kPrograms || parts.kind == Parts::Kind::kUnnamedCode)) {
    parts.name = any_program;
  }
  return {spell(parts), position};
}

/// A mapping usually keeps its size when its ordinal changes.
bool have_one_size(const Identity& a, const Identity& b) {
  return a.kind() == Parts::Kind::kAnonymous && a.parts().name == b.parts().name;
}

/// Finds the best chain of pairs that keeps both lists in order, and notes each as new to old.
void align(std::span<const Mover> before, std::span<const Mover> after, Renames& renames) {
  // Two pairs with unlike costs and one shift outweigh one pair with equal costs, so that two sites
  // which trade their costs are not taken for each other.
  constexpr double kPair = 0.6;
  constexpr double kSameShift = 0.5;
  constexpr double kSameHint = 2;
  struct Chain {
    double score = 0;
    size_t last = kNoMatch;  ///< Its last pair, as i * after.size() + j.
  };
  const auto better = [](const Chain& a, const Chain& b) { return b.score > a.score ? b : a; };
  const double slight = std::ranges::max(before, {}, &Mover::cost).cost / 20;
  const size_t width = after.size();
  std::vector<size_t> previous(before.size() * width);
  std::vector<Chain> best(width + 1);  // Of the rows so far, within the first j columns.
  std::vector<Chain> row(width);
  HashMap<uint64_t, Chain> by_shift = {{0, Chain{}}};
  for (size_t i = 0; i < before.size(); ++i) {
    for (size_t j = 0; j < width; ++j) {
      Chain chain = best[j];
      const auto same = by_shift.find(after[j].position - before[i].position);
      if (same != by_shift.end() &&
          (same->second.last == kNoMatch || same->second.last % width < j)) {
        chain = better(chain, {same->second.score + kSameShift, same->second.last});
      }
      // Two rows with a sample each have equal costs, but that says little.
      const auto [less, more] = std::minmax(before[i].cost, after[j].cost);
      const double likeness = more > 0 ? less / (more + slight) : 0;
      const bool hinted = have_one_size(before[i].identity, after[j].identity);
      previous[i * width + j] = chain.last;
      row[j] = {chain.score + kPair + likeness + (hinted ? kSameHint : 0), i * width + j};
    }
    for (size_t j = 0; j < width; ++j) {
      Chain& same = by_shift[after[j].position - before[i].position];
      same = better(same, row[j]);
      best[j + 1] = better(better(best[j + 1], best[j]), row[j]);
    }
  }
  for (size_t pair = best[width].last; pair != kNoMatch; pair = previous[pair]) {
    renames[after[pair % width].identity] = before[pair / width].identity;
  }
}

/// What the members of a strand have in common.
auto strand_of(const Identity& identity) {
  const Parts& parts = identity.parts();
  // The statics "count.0" and "count.1" have different addresses, and are in line all the same.
  Parts rest = {.kind = parts.kind, .name = parts.name};
  const bool is_numbered = parts.kind == Parts::Kind::kSymbol && take_position(rest).has_value();
  return std::tuple(parts.kind, std::string_view(parts.origin.parameters),
                    std::string_view(parts.origin.file), std::string_view(parts.origin.module),
                    is_numbered && !identity.is_lengthened() ? 0 : parts.origin.serial);
}

Families families_of(const query::Keys& keys, size_t k, std::span<const SurveyRow> rows,
                     bool rebuilt, std::string_view program) {
  HashMap<Identity, double> costs;
  for (const SurveyRow& row : rows) costs[row.identities[k]] += row.cost.mean();
  Families families;
  for (const auto& [identity, cost] : costs) {
    const auto [name, position] = take_apart(*keys[k], identity, rebuilt, program);
    Family& family = families[name];
    if (family.empty()) family.emplace_back();
    family[0].push_back({identity, position, cost});
  }
  for (auto entry = families.begin(); entry != families.end(); ++entry) {
    Family& family = entry.value();
    if (family[0].size() == 1) continue;
    Strand all = std::move(family[0]);
    std::ranges::sort(all, [](const Mover& a, const Mover& b) {
      if (a.position != b.position) return a.position < b.position;
      return Identity::shown_before(a.identity, b.identity);
    });
    std::map<decltype(strand_of({})), Strand> strands;
    for (const Mover& mover : all) strands[strand_of(mover.identity)].push_back(mover);
    family.clear();
    for (auto& [origin, strand] : strands) family.push_back(std::move(strand));
  }
  return families;
}

/// `allowance` is how many more pairs `align` may weigh.
void match_strands(const Strand& before, const Strand& after, size_t& allowance, Renames& renames) {
  const size_t pairs = before.size() * after.size();
  const auto label = [](const Mover& mover) { return mover.identity.short_label(); };
  if (pairs == 1) {
    renames[after[0].identity] = before[0].identity;
  } else if (pairs <= allowance && !std::ranges::equal(before, after, {}, label, label)) {
    allowance -= pairs;
    align(before, after, renames);
  } else {
    HashMap<std::string, Identity> old;
    for (const Mover& mover : before) old[label(mover)] = mover.identity;
    for (const Mover& mover : after) {
      if (const auto same = old.find(label(mover)); same != old.end()) {
        renames[mover.identity] = same->second;
      }
    }
  }
}

std::vector<Identity> first_of_each(const Family& family) {
  std::vector<Identity> identities;
  identities.reserve(family.size());
  for (const Strand& strand : family) identities.push_back(strand[0].identity);
  return identities;
}

Renames match_identities(const query::Keys& keys, size_t k, std::span<const SurveyRow> before,
                         std::span<const SurveyRow> after, const Builds& builds) {
  const Families old_families = families_of(keys, k, before, builds.may_differ, builds.old_program);
  Renames renames;
  size_t allowance = kMaxAlignedPairs;
  for (const auto& [name, family] :
       families_of(keys, k, after, builds.may_differ, builds.new_program)) {
    const auto old = old_families.find(name);
    if (old == old_families.end()) continue;
    const std::vector<size_t> partners =
        query::pair_namesakes(first_of_each(old->second), first_of_each(family));
    for (size_t i = 0; i < family.size(); ++i) {
      if (partners[i] == query::kUnpaired) continue;
      match_strands(old->second[partners[i]], family[i], allowance, renames);
    }
  }
  return renames;
}

/// Whether the family has no more of an origin than short labels show.
bool lacks_origin(const Family& family) {
  const Identity& identity = family[0][0].identity;
  const auto& [parameters, file, module, serial] = identity.parts().origin;
  const auto is_path = [](const std::string& text) { return text.find('/') != std::string::npos; };
  const bool is_file =
      identity.kind() == Parts::Kind::kMapping || identity.kind() == Parts::Kind::kUnnamedCode;
  return family.size() == 1 && !identity.is_lengthened() && parameters.empty() && serial == 0 &&
         !is_path(file) && !(is_file && is_path(module));
}

/// What stands for each member of the families that `other` has only as sums.
Renames shortened(const Families& families, const Families& other) {
  Renames shorter;
  for (const auto& [name, family] : families) {
    const auto theirs = other.find(name);
    if (family.size() == 1 || theirs == other.end() || !lacks_origin(theirs->second)) continue;
    const Parts& first = family[0][0].identity.parts();
    for (const Strand& strand : family) {
      for (const Mover& mover : strand) {
        Parts parts = mover.identity.parts();
        parts.kind = first.kind;
        parts.origin = {.file = std::string(base_name(first.origin.file)),
                        .module = std::string(base_name(first.origin.module))};
        shorter[mover.identity] = Identity(std::move(parts));
      }
    }
  }
  return shorter;
}

void merge_rows(std::vector<SurveyRow>& rows, size_t k, const Renames& shorter) {
  if (shorter.empty()) return;
  tsl::robin_map<std::vector<Identity>, size_t, query::IdentitiesHash> indices;
  for (SurveyRow& row : std::exchange(rows, {})) {
    if (shorter.contains(row.identities[k])) row.identities[k] = shorter.at(row.identities[k]);
    const auto [index, added] = indices.try_emplace(row.identities, rows.size());
    if (added) {
      rows.push_back(std::move(row));
    } else {
      rows[index->second].cost += row.cost;
      WaitingSeries& parts = rows[index->second].parts;
      if (parts.waiting.values.size() == row.parts.waiting.values.size()) {
        parts.waiting += row.parts.waiting;
        parts.unjudged += row.parts.unjudged;
      } else {
        parts = {};
      }
    }
  }
}

}  // namespace

std::vector<size_t> match_rows(const query::Keys& keys, std::span<const SurveyRow> before,
                               std::span<const SurveyRow> after, const Builds& builds) {
  std::vector<size_t> matches(after.size(), kNoMatch);
  if (before.empty()) return matches;
  std::vector<Renames> renames;
  renames.reserve(keys.size());
  for (size_t k = 0; k < keys.size(); ++k) {
    renames.push_back(match_identities(keys, k, before, after, builds));
  }
  tsl::robin_map<std::vector<Identity>, size_t, query::IdentitiesHash> unmatched;
  for (size_t i = 0; i < before.size(); ++i) unmatched.try_emplace(before[i].identities, i);
  std::vector<Identity> identities;
  for (size_t i = 0; i < after.size(); ++i) {
    identities.clear();
    for (size_t k = 0; k < keys.size(); ++k) {
      const auto old = renames[k].find(after[i].identities[k]);
      if (old != renames[k].end()) identities.push_back(old->second);
    }
    if (const auto found = unmatched.find(identities); found != unmatched.end()) {
      matches[i] = found->second;
      unmatched.erase(found);
    }
  }
  return matches;
}

void merge_where_origins_are_unknown(const query::Keys& keys, std::vector<SurveyRow>& before,
                                     std::vector<SurveyRow>& after, const Builds& builds) {
  for (size_t k = 0; k < keys.size(); ++k) {
    if (keys[k]->values == Key::Values::kAddresses) continue;
    const Families old_families = families_of(keys, k, before, true, builds.old_program);
    const Families new_families = families_of(keys, k, after, true, builds.new_program);
    merge_rows(before, k, shortened(old_families, new_families));
    merge_rows(after, k, shortened(new_families, old_families));
  }
}

HashSet<Identity> in_need_of_origins(const query::Keys& keys, size_t k,
                                     std::span<const SurveyRow> rows) {
  HashSet<Identity> needy;
  for (const auto& [name, family] : families_of(keys, k, rows, true, {})) {
    if (family.size() == 1 &&
        std::ranges::none_of(family[0], &Identity::is_lengthened, &Mover::identity)) {
      continue;
    }
    for (const Strand& strand : family) {
      for (const Mover& mover : strand) needy.insert(mover.identity);
    }
  }
  return needy;
}

}  // namespace memprof::analysis
