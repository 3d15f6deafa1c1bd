#include "analysis/layout/usage.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

namespace memprof::analysis {
namespace {

/// More instructions than this are not one visit.
constexpr size_t kMostVisitInstructions = 400;
constexpr size_t kMostVisits = 32;
/// What glibc puts before each block.
constexpr uint64_t kHeapHeaderBytes = 8;

void add_bytes(StructVisit& visit, const Layout& layout, uint64_t offset, uint64_t size) {
  for (const LayoutField& field : layout.fields) {
    const uint64_t start = std::max(offset, field.offset);
    const uint64_t end = std::min(offset + size, field.offset + field.size);
    if (start < end) visit.uses.push_back({field.member, start - field.offset, end - start});
  }
}

void add_member(StructVisit& visit, const Layout& layout, size_t member) {
  add_bytes(visit, layout, layout.fields[member].offset, layout.fields[member].size);
}

/// Whether it goes through the elements of an array within the struct.
bool roams(const AccessUse& access, const Layout& layout) {
  std::set<uint64_t> offsets;
  for (const BlockVisit& one : access.visits)
    offsets.insert(one.offset % std::max<uint64_t>(layout.size, 1));
  return offsets.size() > 2;
}

bool scans(const StructAccess& one, const Layout& layout) {
  // An unrolled loop takes several elements in a turn.
  constexpr uint64_t kMostUnrolling = 8;
  const Judgement& usual = one.access->usual;
  const auto stride = static_cast<uint64_t>(std::abs(usual.stride));
  if (one.data->has_small_blocks() || layout.size == 0) return false;
  return usual.pattern == AccessPattern::kSequential ||
         (usual.pattern == AccessPattern::kStrided && stride % layout.size == 0 &&
          stride / layout.size <= kMostUnrolling);
}

void add_neighbours(StructVisit& visit, const Layout& layout, const Type& type,
                    const AccessUse& sampled, Loops& loops) {
  const std::span<const arch::Instruction> near = loops.neighbourhood(sampled.code);
  if (near.size() > kMostVisitInstructions) return;
  const size_t depth = loops.around(sampled.code).size();
  for (const arch::Instruction& instruction : near) {
    const CodePoint* point = sampled.code.module->point_at(instruction.address);
    if (point == nullptr || point->data_offset >= naming::TypedOffset::kOffsetLimit) continue;
    const TypedPlace place = {sampled.place.names,
                              {point->data_type, static_cast<uint32_t>(point->data_offset)}};
    const std::optional<PlaceInStruct> found = find_in(type, place);
    if (!found || !found->member) continue;
    if (loops.around({sampled.code.module, instruction.address}).size() > depth) {
      add_member(visit, layout, *found->member);
    } else {
      add_bytes(visit, layout, found->offset, std::max<uint64_t>(instruction.memory.width, 1));
    }
  }
}

void place_instances(StructUsage& usage, const Layout& layout, const Type& type,
                     const StructAccess& one) {
  if (one.access->visits.empty()) return;
  const BlockVisit& first = one.access->visits.front();
  const uint64_t block_bytes = one.data->most_block_bytes;
  const uint64_t in_struct = find_in(type, one.access->place)->offset;
  const bool has_own_block =
      block_bytes >= layout.size && block_bytes < std::max(2 * layout.size, kSmallBlockBytes / 4);
  const bool starts_array =
      first.offset != first.address && layout.size != 0 && first.offset % layout.size == in_struct;
  usage.first_address = first.address - (starts_array && !has_own_block ? first.offset : in_struct);
  if (has_own_block) usage.gap_bytes = block_bytes - layout.size + kHeapHeaderBytes;
}

}  // namespace

std::vector<StructAccess> accesses_to(const Type& type, std::span<const DataUse> uses) {
  std::vector<StructAccess> found;
  for (const DataUse& data : uses) {
    for (const AccessUse& access : data.accesses) {
      const std::optional<PlaceInStruct> place = find_in(type, access.place);
      if (place && place->member) found.push_back({&data, &access});
    }
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const StructAccess& one) { return one.access->weight(); });
  return found;
}

void find_usage(Layout& layout, const Type& type, std::span<const StructAccess> accesses) {
  if (accesses.empty()) return;
  StructUsage usage;
  place_instances(usage, layout, type, accesses.front());
  Loops loops(accesses.front().data->profile->run().machine);
  std::map<std::pair<const Symbol*, const Loop*>, size_t> indices;
  for (const StructAccess& one : accesses) {
    const AccessUse& access = *one.access;
    const std::vector<const Loop*> nest = loops.around(access.code);
    const std::pair key(access.function, nest.empty() ? nullptr : nest[0]);
    if (!indices.contains(key)) {
      if (indices.size() == kMostVisits) continue;
      indices[key] = usage.visits.size();
      usage.visits.push_back({.weight = 0, .scans = scans(one, layout)});
      add_neighbours(usage.visits.back(), layout, type, access, loops);
    }
    StructVisit& visit = usage.visits[indices[key]];
    visit.weight += access.weight();
    const PlaceInStruct place = *find_in(type, access.place);
    const bool is_known =
        std::ranges::count(visit.uses, *place.member, &StructVisit::Use::member) != 0;
    if (roams(access, layout)) {
      add_member(visit, layout, *place.member);
    } else if (!is_known) {
      add_bytes(visit, layout, place.offset, std::max<uint64_t>(access.width, 1));
    }
  }
  std::ranges::stable_sort(usage.visits, std::greater(), &StructVisit::weight);
  set_usage(layout, std::move(usage));
}

}  // namespace memprof::analysis
