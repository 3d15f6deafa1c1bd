#include "analysis/layout/report.h"

#include <map>

#include "analysis/layout/usage.h"
#include "analysis/sharing/sharing.h"
#include "base/error.h"
#include "base/text.h"
#include "naming/typing/type_path.h"
#include "naming/user_code.h"
#include "query/identity/pattern.h"

namespace memprof::analysis {
namespace {

struct NamedStruct {
  query::Identity identity;
  const Names* names = nullptr;
  const Type* type = nullptr;
  uint64_t cost = 0;
};

uint64_t packed_place(profile::View& view, size_t sample) {
  const naming::TypedOffset place = view.field_of(sample);
  return uint64_t{place.type} << 32 | place.packed();
}

naming::TypedOffset unpack_place(uint64_t packed) {
  return naming::TypedOffset::unpack(static_cast<TypeId>(packed >> 32),
                                     static_cast<uint32_t>(packed));
}

bool has_layout(const Type* type) {
  return naming::has_members(type) && !type->members.empty();
}

NamedStruct struct_of(const query::Directory& directory, const profile::Profile& profile,
                      TypeId id) {
  return {directory.of(profile, query::name_id(query::NameKind::kType, id)), &profile.names(),
          profile.names().type(id)};
}

/// Holds each struct once, though every recording, and some units, have their own copy.
class StructSet {
 public:
  void add(const NamedStruct& one, uint64_t cost) {
    if (NamedStruct* known = find(*one.type)) {
      known->cost += cost;
    } else {
      by_name_[one.type->name].emplace_back(one).cost = cost;
    }
  }

  NamedStruct* find(const Type& type) {
    const auto namesakes = by_name_.find(type.name);
    if (namesakes == by_name_.end()) return nullptr;
    const auto known = std::ranges::find_if(namesakes->second, [&](const NamedStruct& other) {
      return is_same_struct(*other.type, type);
    });
    return known != namesakes->second.end() ? &*known : nullptr;
  }

  /// The user's own come first, since they can be changed.
  std::vector<NamedStruct> costliest(size_t top) const {
    std::vector<NamedStruct> all;
    for (const auto& [name, namesakes] : by_name_)
      all.insert(all.end(), namesakes.begin(), namesakes.end());
    std::ranges::stable_sort(all, {}, [](const NamedStruct& one) {
      return std::pair(naming::is_standard_name(one.type->name), ~one.cost);
    });
    all.resize(std::min(all.size(), top));
    return all;
  }

 private:
  std::map<std::string_view, std::vector<NamedStruct>> by_name_;
};

[[noreturn]] void fail_no_struct(std::string_view wanted, std::span<const std::string_view> known) {
  if (known.empty()) {
    fail(
        "the samples touched no struct that memprof knows; `memprof report --sort type` shows what "
        "they touched, and notes what debug information is missing");
  }
  fail(
      "the samples touched no struct named '{}'; {}", wanted,
      query::suggest_name(wanted, known, "`memprof report --sort type` lists those that they did"));
}

StructSet structs_named(std::string_view wanted, const query::Directory& directory,
                        std::span<const profile::Profile> profiles) {
  for (const std::string_view keyword : {"struct ", "class ", "union "}) {
    if (wanted.starts_with(keyword)) wanted = trim(wanted.substr(keyword.size()));
  }
  std::vector<std::string_view> known;
  for (const bool exactly : {true, false}) {
    StructSet structs;
    for (const profile::Profile& profile : profiles) {
      for (TypeId id = 1; id <= profile.names().types.size(); ++id) {
        if (!has_layout(profile.names().type(id))) continue;
        const NamedStruct one = struct_of(directory, profile, id);
        const std::string& name = one.type->name;
        if (exactly) known.push_back(name);
        if (exactly ? name == wanted || one.identity.label() == wanted
                    : query::is_meant(wanted, name)) {
          structs.add(one, 0);
        }
      }
    }
    if (!structs.costliest(1).empty()) return structs;
  }
  fail_no_struct(wanted, known);
}

void mark_false_sharing(const Sharing& sharing, const Type& type, Layout& layout) {
  for (const ContendedLine& line : sharing.lines) {
    for (const size_t use : line.uses_to_separate) {
      const auto found = find_in(type, line.uses[use].place);
      if (!found || !found->member) continue;
      layout.fields[*found->member].is_falsely_shared = true;
      layout.better.reset();  // Packing the hot fields is the opposite of the cure.
    }
  }
}

}  // namespace

bool LayoutReport::shows(const query::Identity& type) const {
  return std::ranges::any_of(layouts, [&](const std::vector<Layout>& some) {
    return std::ranges::count(some, type, &Layout::type) != 0;
  });
}

LayoutReport build_layouts(std::span<const profile::Profile> profiles, const query::Filter& filter,
                           std::span<const DataUse> uses, std::string_view wanted, size_t top) {
  static constexpr query::Key kPlaceKey =
      query::number_key<packed_place>(profile::kFieldColumns, naming::Detail::kTypes);
  const query::Directory directory(profiles);
  const StructSet named = wanted.empty() ? StructSet() : structs_named(wanted, directory, profiles);
  LayoutReport result{query::build_report(
      profiles, {.keys = {&kPlaceKey}, .filter = filter, .recordings_apart = true})};
  const Sharing sharing = find_sharing(profiles, {filter});
  for (const query::Table& table : result.report.tables) {
    std::vector<PlaceCost> costs;
    StructSet structs = named;
    for (const query::Row& row : table.rows.all()) {
      const profile::Profile& profile = profiles[row.recording];
      const naming::TypedOffset at = unpack_place(row.identities[0].number());
      costs.push_back({{&profile.names(), at}, row.totals.samples, row.totals.cost});
      const Type* type = profile.names().type(at.type);
      if (has_layout(type) && (wanted.empty() || structs.find(*type) != nullptr)) {
        structs.add(struct_of(directory, profile, at.type), row.totals.cost);
      }
    }
    std::vector<Layout>& layouts = result.layouts.emplace_back();
    for (const NamedStruct& one : structs.costliest(top)) {
      layouts.push_back(
          layout_of(one.identity, *one.names, *one.type, costs, profiles.front().run().machine));
      find_usage(layouts.back(), *one.type, accesses_to(*one.type, uses));
      mark_false_sharing(sharing, *one.type, layouts.back());
    }
    std::ranges::stable_sort(layouts, std::greater(), &Layout::cost);
  }
  return result;
}

}  // namespace memprof::analysis
