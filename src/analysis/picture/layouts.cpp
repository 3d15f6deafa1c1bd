#include "analysis/picture/layouts.h"

#include <numeric>
#include <tuple>

#include "naming/typing/type_path.h"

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

std::optional<size_t> member_at(const NamedPlace& use) {
  if (use.place.offset == naming::TypedOffset::kAnywhere) return {};
  const naming::TypePath path(*use.names, use.place.type, use.place.offset);
  if (path.begin() == path.end() || path.begin()->member == nullptr) return {};
  return path.begin()->member - path.begin()->type->members.data();
}

/// Costliest first. Recordings number their types differently, so structs are told apart by shape.
std::vector<StructUses> uses_by_struct(const EventPicture& picture,
                                       std::span<const NamedPlace> places) {
  std::map<std::tuple<std::string_view, uint64_t, size_t>, size_t> indices;
  std::vector<StructUses> uses;
  for (size_t leaf = 0; leaf < places.size(); ++leaf) {
    if (places[leaf].names == nullptr || picture.leaves[leaf].field == kOtherLabel) continue;
    const Type& type = *places[leaf].names->type(places[leaf].place.type);
    if (type.kind != Type::Kind::kStruct || type.members.empty()) continue;
    if (type.members.size() > kMostDrawnMembers) continue;
    const size_t index =
        indices.try_emplace({type.name, type.size, type.members.size()}, uses.size()).first->second;
    uses.resize(indices.size());
    uses[index].cost += sum_of(picture.leaves[leaf].cost);
    uses[index].leaves.push_back(leaf);
  }
  std::ranges::stable_sort(uses, std::greater(), &StructUses::cost);
  return uses;
}

}  // namespace

void add_layouts(EventPicture& picture, std::span<const NamedPlace> places, size_t most_layouts) {
  for (const StructUses& uses : uses_by_struct(picture, places)) {
    if (picture.layouts.size() == most_layouts) return;
    const NamedPlace& first = places[uses.leaves.front()];
    std::vector<PlaceCost> costs;
    for (const size_t index : uses.leaves) {
      PictureLeaf& leaf = picture.leaves[index];
      leaf.layout = picture.layouts.size();
      leaf.member = member_at(places[index]);
      costs.push_back(
          {places[index].names, places[index].place, sum_of(leaf.samples), sum_of(leaf.cost)});
    }
    picture.layouts.push_back(layout_of(*first.names, *first.names->type(first.place.type), costs));
  }
}

}  // namespace memprof::analysis
