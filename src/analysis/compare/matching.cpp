#include "analysis/compare/matching.h"

#include <map>
#include <optional>

#include "base/hash.h"
#include "base/text.h"

namespace memprof::analysis {
namespace {

/// Longer lists than this allows are matched only where their labels are equal.
constexpr size_t kMaxAlignedPairs = 1 << 22;

bool is_one_of(const query::Key& key, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, key.name) != names.end();
}

/// A label as the part that stays and the number that moves.
struct Mover {
  std::string_view label;
  std::string_view stem;
  uint64_t position = 0;
  std::string_view hint;  ///< Usually stays too: a mapping's size.
  double cost = 0;
};

Mover take_apart(const query::Key& key, std::string_view label, bool rebuilt) {
  const Mover fixed = {.label = label, .stem = label};
  const auto number_after = [&](size_t start, size_t end) -> std::optional<Mover> {
    const auto number = parse_unsigned(label.substr(start, end - start));
    if (!number) return std::nullopt;
    return Mover{label, label.substr(0, start), *number, label.substr(std::min(end, label.size()))};
  };
  if (is_one_of(key, {"pid", "tid"})) return number_after(0, label.size()).value_or(fixed);
  if (label.starts_with("anon #")) return number_after(6, label.find(" (")).value_or(fixed);
  if (!rebuilt || !is_one_of(key, {"object", "alloc_site", "symbol_daddr", "sym", "srcline",
                                   "caller", "skid_sym"})) {
    return fixed;
  }
  // "f (file.c:41)", "file.c:41", "libz.so.1+0x3a40", and a function's static "count.0".
  const size_t end = label.size() - (label.ends_with(')') ? 1 : 0);
  if (const size_t mark = label.find_last_of(":+."); mark < end) {
    if (const auto mover = number_after(mark + 1, end)) return *mover;
  }
  return fixed;
}

/// `stem` without the program's name, where that stands for a module.
std::string without_program(std::string_view stem, std::string_view program) {
  const size_t at = program.empty() ? std::string_view::npos : stem.rfind(program);
  if (at == std::string_view::npos) return std::string(stem);
  const std::string_view head = stem.substr(0, at);
  const std::string_view rest = stem.substr(at + program.size());
  const bool starts =
      head.empty() || head.ends_with('[') || head.ends_with('(') || head.ends_with("] ");
  const bool ends = rest.empty() || rest == "]" || rest == ")" || rest == "+";
  return starts && ends ? std::string(head) + '\0' + std::string(rest) : std::string(stem);
}

using Renames = HashMap<std::string_view, std::string_view>;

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
      const bool hinted = before[i].hint.size() > 1 && before[i].hint == after[j].hint;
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
    renames[after[pair % width].label] = before[pair / width].label;
  }
}

using Families = std::map<std::string, std::vector<Mover>>;

Families families_of(const query::Keys& keys, size_t k, std::span<const SurveyRow> rows,
                     bool rebuilt, std::string_view program) {
  HashMap<std::string_view, double> costs;
  for (const SurveyRow& row : rows) costs[row.labels[k]] += row.cost.mean();
  Families families;
  for (const auto& [label, cost] : costs) {
    Mover mover = take_apart(*keys[k], label, rebuilt);
    mover.cost = cost;
    // A bare name is a module's only under some keys: a global may be called as its program is.
    const bool plain = label == program && !is_one_of(*keys[k], {"dso", "dso_daddr", "comm"});
    families[without_program(mover.stem, plain ? "" : program)].push_back(mover);
  }
  for (auto& [stem, movers] : families) {
    std::ranges::sort(movers, {},
                      [](const Mover& one) { return std::pair(one.position, one.label); });
  }
  return families;
}

Renames match_labels(const query::Keys& keys, size_t k, std::span<const SurveyRow> before,
                     std::span<const SurveyRow> after, const Builds& builds) {
  const Families old_families = families_of(keys, k, before, builds.may_differ, builds.old_program);
  Renames renames;
  size_t allowance = kMaxAlignedPairs;
  for (const auto& [stem, movers] :
       families_of(keys, k, after, builds.may_differ, builds.new_program)) {
    const auto old = old_families.find(stem);
    const size_t pairs = old != old_families.end() ? old->second.size() * movers.size() : 0;
    if (pairs == 1) {
      renames[movers[0].label] = old->second[0].label;
    } else if (pairs != 0 && pairs <= allowance &&
               !std::ranges::equal(old->second, movers, {}, &Mover::label, &Mover::label)) {
      allowance -= pairs;
      align(old->second, movers, renames);
    } else {
      for (const Mover& mover : movers) renames[mover.label] = mover.label;
    }
  }
  return renames;
}

}  // namespace

std::vector<size_t> match_rows(const query::Keys& keys, std::span<const SurveyRow> before,
                               std::span<const SurveyRow> after, const Builds& builds) {
  std::vector<size_t> matches(after.size(), kNoMatch);
  if (before.empty()) return matches;
  std::vector<Renames> renames;
  renames.reserve(keys.size());
  for (size_t k = 0; k < keys.size(); ++k)
    renames.push_back(match_labels(keys, k, before, after, builds));
  std::map<std::vector<std::string_view>, size_t> unmatched;
  for (size_t i = 0; i < before.size(); ++i) {
    unmatched.try_emplace({before[i].labels.begin(), before[i].labels.end()}, i);
  }
  std::vector<std::string_view> labels;
  for (size_t i = 0; i < after.size(); ++i) {
    labels.clear();
    for (size_t k = 0; k < keys.size(); ++k) {
      const auto old = renames[k].find(after[i].labels[k]);
      if (old != renames[k].end()) labels.push_back(old->second);
    }
    if (const auto node = unmatched.extract(labels)) matches[i] = node.mapped();
  }
  return matches;
}

bool is_address_key(const query::Key& key) {
  return is_one_of(key, {"addr", "dcacheline", "page", "phys_daddr"});
}

}  // namespace memprof::analysis
