#include "analysis/layout/report.h"

#include <map>

#include "analysis/sharing/sharing.h"
#include "base/error.h"
#include "base/text.h"
#include "naming/typing/type_path.h"
#include "naming/user_code.h"
#include "query/table/number_keys.h"

namespace memprof::analysis {
namespace {

struct NamedStruct {
  const Names* names = nullptr;
  const Type* type = nullptr;
  uint64_t cost = 0;
};

uint64_t typed_place(profile::View& view, size_t sample) {
  const naming::TypedOffset place = view.field_of(sample);
  return uint64_t{place.type} << 32 | place.offset;
}

bool has_layout(const Type* type) {
  return naming::has_members(type) && !type->members.empty();
}

std::vector<PlaceCost> place_costs(const query::Table& table,
                                   std::span<const profile::Profile> profiles) {
  std::vector<PlaceCost> costs;
  for (const query::Row& row : table.rows.all()) {
    const uint64_t number = query::number_in(row.labels[1]);
    costs.push_back({&query::profile_in(row.labels[0], profiles).names(),
                     {static_cast<TypeId>(number >> 32), static_cast<uint32_t>(number)},
                     row.totals.samples,
                     row.totals.cost});
  }
  return costs;
}

/// Holds each struct once, though every recording, and some units, have their own copy.
class StructSet {
 public:
  void add(const Names& names, const Type& type, uint64_t cost) {
    std::vector<NamedStruct>& namesakes = by_name_[type.name];
    const auto known = std::ranges::find_if(
        namesakes, [&](const NamedStruct& other) { return is_same_struct(*other.type, type); });
    (known != namesakes.end() ? *known : namesakes.emplace_back(&names, &type)).cost += cost;
  }

  bool has(std::string_view name) const { return by_name_.contains(name); }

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
        "the samples touched no struct that memprof knows; build the program with -g, and record "
        "it again");
  }
  fail(
      "the samples touched no struct named '{}'; {}", wanted,
      query::suggest_name(wanted, known, "`memprof report --sort type` lists those that they did"));
}

StructSet structs_named(std::string_view wanted, std::span<const profile::Profile> profiles) {
  for (const std::string_view keyword : {"struct ", "class ", "union "}) {
    if (wanted.starts_with(keyword)) wanted = trim(wanted.substr(keyword.size()));
  }
  std::vector<std::string_view> known;
  for (const bool exactly : {true, false}) {
    StructSet structs;
    for (const profile::Profile& profile : profiles) {
      for (const Type& type : profile.names().types) {
        if (!has_layout(&type)) continue;
        if (exactly) known.push_back(type.name);
        if (exactly ? type.name == wanted : query::is_meant(wanted, type.name))
          structs.add(profile.names(), type, 0);
      }
    }
    if (!structs.costliest(1).empty()) return structs;
  }
  fail_no_struct(wanted, known);
}

void mark_false_sharing(const Sharing& sharing, Layout& layout) {
  const std::string scope = layout.name + "::";
  for (const ContendedLine& line : sharing.lines) {
    for (const std::string_view label : line.fields_to_separate) {
      if (!label.starts_with(scope)) continue;
      const std::string_view path = label.substr(scope.size());
      const auto field = std::ranges::find(layout.fields, path.substr(0, path.find_first_of(".[")),
                                           &LayoutField::name);
      if (field == layout.fields.end()) continue;
      field->note = "false sharing";
      layout.better.reset();  // Packing the hot fields is the opposite of the cure.
    }
  }
}

}  // namespace

LayoutReport build_layouts(std::span<const profile::Profile> profiles, const query::Filter& filter,
                           std::string_view wanted, size_t top) {
  static const query::Key place_key =
      query::number_key<typed_place>(profile::kFieldColumns, naming::Detail::kTypes);
  const StructSet named = wanted.empty() ? StructSet() : structs_named(wanted, profiles);
  LayoutReport result{query::build_report(profiles, {{&query::profile_key(), &place_key}, filter})};
  const Sharing sharing = find_sharing(profiles, {filter});
  for (const query::Table& table : result.report.tables) {
    const std::vector<PlaceCost> costs = place_costs(table, profiles);
    StructSet structs = named;
    for (const PlaceCost& cost : costs) {
      const Type* type = cost.names->type(cost.place.type);
      if (has_layout(type) && (wanted.empty() || named.has(type->name))) {
        structs.add(*cost.names, *type, cost.cost);
      }
    }
    std::vector<Layout>& layouts = result.layouts.emplace_back();
    for (const NamedStruct& one : structs.costliest(top)) {
      mark_false_sharing(sharing, layouts.emplace_back(layout_of(*one.names, *one.type, costs)));
    }
    std::ranges::stable_sort(layouts, std::greater(), &Layout::cost);
  }
  return result;
}

}  // namespace memprof::analysis
