#include "query/identity/namesakes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/hash.h"

namespace memprof::query {
namespace {

/// Beyond this many possible pairs, only equal namesakes are paired.
constexpr size_t kMaxNamesakePairs = 1 << 16;

struct Namesake {
  Identity* identity;
  Qualifiers shown;

  const Origin& origin() const { return identity->parts().origin; }
};
using Clash = std::span<Namesake* const>;

/// Calls `qualify` for each group whose labels are still equal.
template <class Qualify>
void for_each_clash(std::span<Namesake> family, const Qualify& qualify) {
  std::map<std::string, std::vector<Namesake*>> by_label;
  for (Namesake& one : family) by_label[spell(one.identity->parts(), one.shown)].push_back(&one);
  for (const auto& [label, clash] : by_label) {
    if (clash.size() > 1) qualify(Clash(clash));
  }
}

void show_parameters(Clash clash) {
  const auto differs = [&](const Namesake* one) {
    return one->origin().parameters != clash[0]->origin().parameters;
  };
  if (std::ranges::none_of(clash, differs)) return;
  for (Namesake* one : clash) one->shown.parameters = true;
}

/// Gives each the fewest steps of its path that no other path ends with.
void show_path(Clash clash, std::string Origin::* path, uint32_t Qualifiers::* steps) {
  std::set<std::string_view> unsettled;
  for (const Namesake* one : clash) unsettled.insert(one->origin().*path);
  if (unsettled.size() == 1) return;
  std::map<std::string_view, uint32_t> needed;
  for (uint32_t count = 1; !unsettled.empty(); ++count) {
    HashMap<std::string_view, size_t> users;
    for (const std::string_view whole : unsettled) ++users[path_suffix(whole, count)];
    std::erase_if(unsettled, [&](std::string_view whole) {
      const std::string_view suffix = path_suffix(whole, count);
      needed[whole] = count;
      return users[suffix] == 1 || suffix == whole;
    });
  }
  for (Namesake* one : clash) {
    one->shown.*steps = std::max(one->shown.*steps, needed[one->origin().*path]);
  }
}

void show_file(Clash clash) {
  show_path(clash, &Origin::file, &Qualifiers::file_steps);
}

bool has_lower_serial(const Identity& a, const Identity& b) {
  return std::tie(a.parts().origin.serial, a.parts()) <
         std::tie(b.parts().origin.serial, b.parts());
}

void lengthen(std::span<Namesake> family) {
  std::ranges::sort(family, has_lower_serial,
                    [](const Namesake& one) -> const Identity& { return *one.identity; });
  for_each_clash(family, show_parameters);
  for_each_clash(family, [](Clash clash) {
    const auto has_file = [](const Namesake* one) { return !one->origin().file.empty(); };
    if (std::ranges::all_of(clash, has_file)) show_file(clash);
  });
  for_each_clash(family,
                 [](Clash clash) { show_path(clash, &Origin::module, &Qualifiers::module_steps); });
  for_each_clash(family, show_file);
  uint32_t taken = 0;
  for (const Namesake& one : family) taken = std::max(taken, one.shown.ordinal);
  for_each_clash(family, [taken](Clash clash) {
    for (uint32_t i = 0; i < clash.size(); ++i) clash[i]->shown.ordinal = taken + i + 1;
  });
  for (Namesake& one : family) *one.identity = one.identity->with(one.shown);
}

/// How many steps two paths have in common at their ends.
size_t common_steps(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return 0;
  if (a == b) return SIZE_MAX;
  size_t steps = 0;
  while (path_suffix(a, steps + 1) == path_suffix(b, steps + 1)) ++steps;
  return steps;
}

/// Whether they are known to be different things. What one recording lacks proves nothing.
bool contradict(const Identity& a, const Identity& b) {
  if (a.build_id().empty() || a.build_id() != b.build_id()) return false;
  const Origin& x = a.parts().origin;
  const Origin& y = b.parts().origin;
  const auto is_path = [](const std::string& file) { return file.find('/') != std::string::npos; };
  return (is_path(x.file) && is_path(y.file) && x.file != y.file) ||
         (!x.parameters.empty() && !y.parameters.empty() && x.parameters != y.parameters) ||
         (x.serial != 0 && y.serial != 0 && x.serial != y.serial &&
          a.parts().name == b.parts().name);
}

auto likeness(const Parts& a, const Parts& b) {
  // A struct's serial follows from its members. The others are places, which move in a new build.
  const bool is_type = a.kind == Parts::Kind::kType || a.kind == Parts::Kind::kField;
  return std::tuple(a.kind == b.kind, a.origin.parameters == b.origin.parameters,
                    common_steps(a.origin.file, b.origin.file),
                    common_steps(a.origin.module, b.origin.module),
                    is_type ? a.origin.serial == b.origin.serial
                            : (a.origin.serial == 0) == (b.origin.serial == 0));
}

std::vector<size_t> in_serial_order(std::span<const Identity> identities) {
  std::vector<size_t> order(identities.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, has_lower_serial,
                    [&](size_t i) -> const Identity& { return identities[i]; });
  return order;
}

}  // namespace

void tell_apart(std::span<Identity> identities) {
  HashMap<std::string, std::vector<Namesake>> families;
  for (Identity& identity : identities) {
    families[identity.short_label()].push_back({&identity, identity.qualifiers()});
  }
  for (auto family = families.begin(); family != families.end(); ++family) {
    if (family->second.size() > 1) lengthen(family.value());
  }
}

std::vector<size_t> pair_namesakes(std::span<const Identity> before,
                                   std::span<const Identity> after) {
  std::vector<std::pair<size_t, size_t>> pairs;
  if (before.size() * after.size() <= kMaxNamesakePairs) {
    const std::vector<size_t> after_in_order = in_serial_order(after);
    for (const size_t i : in_serial_order(before)) {
      for (const size_t j : after_in_order) {
        if (!contradict(before[i], after[j])) pairs.emplace_back(i, j);
      }
    }
    std::ranges::stable_sort(pairs, std::greater(), [&](const auto& pair) {
      return likeness(before[pair.first].parts(), after[pair.second].parts());
    });
  } else {
    HashMap<Identity, size_t> indices;
    for (size_t i = 0; i < before.size(); ++i) indices[before[i]] = i;
    for (size_t j = 0; j < after.size(); ++j) {
      if (indices.contains(after[j])) pairs.emplace_back(indices[after[j]], j);
    }
  }
  std::vector<size_t> partners(after.size(), kUnpaired);
  std::vector<bool> taken(before.size());
  for (const auto& [i, j] : pairs) {
    if (taken[i] || partners[j] != kUnpaired) continue;
    taken[i] = true;
    partners[j] = i;
  }
  return partners;
}

}  // namespace memprof::query
