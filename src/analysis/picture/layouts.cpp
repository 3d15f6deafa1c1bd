#include "analysis/picture/layouts.h"

#include <numeric>

namespace memprof::analysis {
namespace {

/// A struct with more cannot be read as a drawing.
constexpr size_t kMostDrawnMembers = 256;

struct StructUses {
  uint64_t cost = 0;
  std::vector<size_t> leaves;
};

uint64_t sum_of(const SliceSums& series) {
  return std::accumulate(series.begin(), series.end(), uint64_t{0});
}

/// Costliest first. Recordings number their types differently, so structs are told apart by shape.
std::vector<StructUses> uses_by_struct(const EventPicture& picture,
                                       std::span<const NamedPlace> places) {
  std::vector<StructUses> uses;
  for (size_t leaf = 0; leaf < places.size(); ++leaf) {
    if (places[leaf].profile == nullptr || picture.leaves[leaf].field.empty()) continue;
    const Type& type = places[leaf].type();
    if (type.kind != Type::Kind::kStruct || type.members.empty()) continue;
    if (type.members.size() > kMostDrawnMembers) continue;
    const auto known = std::ranges::find_if(uses, [&](const StructUses& other) {
      return is_same_struct(places[other.leaves.front()].type(), type);
    });
    StructUses& its = known != uses.end() ? *known : uses.emplace_back();
    its.cost += sum_of(picture.leaves[leaf].cost);
    its.leaves.push_back(leaf);
  }
  std::ranges::stable_sort(uses, std::greater(), &StructUses::cost);
  return uses;
}

}  // namespace

void add_layouts(EventPicture& picture, const query::Directory& directory,
                 std::span<const NamedPlace> places, size_t most_layouts) {
  for (const StructUses& uses : uses_by_struct(picture, places)) {
    if (picture.layouts.size() == most_layouts) return;
    const NamedPlace& first = places[uses.leaves.front()];
    std::vector<PlaceCost> costs;
    for (const size_t index : uses.leaves) {
      PictureLeaf& leaf = picture.leaves[index];
      leaf.layout = picture.layouts.size();
      leaf.member = find_in(first.type(), places[index].typed()).value_or(PlaceInStruct()).member;
      costs.push_back({places[index].typed(), sum_of(leaf.samples), sum_of(leaf.cost)});
    }
    const query::LabelId type = query::name_id(query::NameKind::kType, first.at.type);
    picture.layouts.push_back(layout_of(directory.of(*first.profile, type), first.profile->names(),
                                        first.type(), costs, first.profile->run().machine));
  }
}

}  // namespace memprof::analysis
