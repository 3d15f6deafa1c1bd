#include "analysis/layout/layout.h"

#include <algorithm>
#include <tuple>

#include "analysis/layout/order.h"
#include "naming/typing/type_path.h"

namespace memprof::analysis {
namespace {

/// The hot fields are the costliest ones that together have this share of the fields' cost.
constexpr double kHotShare = 0.95;
/// No type is larger, so sums of sizes cannot overflow.
constexpr uint64_t kMaxFieldBytes = uint64_t{1} << 48;

/// The bytes that a member takes in its owner, which can be fewer than its type's size.
uint64_t room_of(const Type& owner, const Member& member, const Type& type) {
  const auto index = static_cast<size_t>(&member - owner.members.data());
  if (type.kind == Type::Kind::kStruct && type.members.empty() && type.size == 1) {
    // An empty class takes none as a base, or where [[no_unique_address]] puts it on another
    // member.
    const auto shares = [&](size_t other) {
      return other < owner.members.size() && owner.members[other].offset == member.offset;
    };
    return member.is_base || shares(index - 1) || shares(index + 1) ? 0 : 1;
  }
  if (!member.is_base) return type.size;
  // A base that overlaps what follows by more than its tail padding has left its virtual bases out.
  const auto next = std::ranges::upper_bound(owner.members, member.offset, {}, &Member::offset);
  const uint64_t room = (next != owner.members.end() ? next->offset : owner.size) - member.offset;
  return room < type.size && type.size - room >= std::min(type.alignment, 8U) ? room : type.size;
}

LayoutField layout_field(const Names& names, const Type& owner, const Member& member) {
  const Type unknown{.name = "?"};
  const Type& type = names.type(member.type) != nullptr ? *names.type(member.type) : unknown;
  const bool is_open = &member == &owner.members.back() && naming::is_open_ended(names, owner);
  return {.member = static_cast<size_t>(&member - owner.members.data()),
          .name = member.name,
          .type = type.name,
          .offset = std::min(member.offset, kMaxFieldBytes),
          .size = std::min(room_of(owner, member, type), kMaxFieldBytes),
          .alignment =
              std::max(1U, std::min(std::max(member.alignment, type.alignment), owner.alignment)),
          .bit_offset = member.bit_offset,
          .bit_size = member.bit_size,
          .is_base = member.is_base,
          .is_fixed = member.is_base || member.name == "_vptr" || is_open,
          .is_open = is_open};
}

void add_cost(const Type& type, const PlaceCost& cost, Layout& layout) {
  const auto found = find_in(type, cost.place);
  if (!found) return;
  layout.samples += cost.samples;
  layout.cost += cost.cost;
  if (!found->member) return;
  // Nothing tells which of the bit-fields in a word was wanted, so each gets an equal part.
  const auto charge = [&, parts = found->others.size() + 1](size_t field, bool with_remainder) {
    layout.fields[field].samples +=
        cost.samples / parts + (with_remainder ? cost.samples % parts : 0);
    layout.fields[field].cost += cost.cost / parts + (with_remainder ? cost.cost % parts : 0);
  };
  charge(*found->member, true);
  for (const size_t other : found->others) charge(other, false);
}

void mark_hot_fields(std::vector<LayoutField>& fields) {
  std::vector<LayoutField*> by_cost;
  double total = 0;
  for (LayoutField& field : fields) {
    by_cost.push_back(&field);
    total += static_cast<double>(field.cost);
  }
  std::ranges::stable_sort(by_cost, std::greater(), &LayoutField::cost);
  double covered = 0;
  for (LayoutField* field : by_cost) {
    field->is_hot = covered < kHotShare * total;
    covered += static_cast<double>(field->cost);
  }
}

/// The bytes that a field really uses: a bit-field may share the rest of its unit with others.
std::pair<uint64_t, uint64_t> used_bytes(const LayoutField& field) {
  if (field.bit_size == 0) return {field.offset, field.offset + field.size};
  return {field.offset + field.bit_offset / 8,
          field.offset + (uint64_t{field.bit_offset} + field.bit_size + 7) / 8};
}

}  // namespace

bool is_same_struct(const Type& a, const Type& b) {
  const auto place = [](const Member& member) { return std::tie(member.name, member.offset); };
  return a.name == b.name && a.size == b.size &&
         std::ranges::equal(a.members, b.members, {}, place, place);
}

std::optional<PlaceInStruct> find_in(const Type& type, const TypedPlace& place) {
  if (place.names == nullptr) return std::nullopt;
  const bool has_field = place.at.offset != naming::TypedOffset::kAnywhere;
  for (const auto& level : naming::TypePath(*place.names, place.at.type,
                                            has_field ? place.at.offset : 0, place.at.bytes)) {
    if (is_same_struct(*level.type, type)) {
      if (!has_field || level.member == nullptr) return PlaceInStruct();
      const std::vector<Member>& members = level.type->members;
      PlaceInStruct found = {level.member - members.data(), {}, level.offset};
      if (!level.is_shared || type.kind == Type::Kind::kUnion) return found;
      for (size_t other = 0; other < members.size(); ++other) {
        if (other != found.member && members[other].bit_size != 0 &&
            level.touches(*place.names, members[other]))
          found.others.push_back(other);
      }
      return found;
    }
    if (!has_field) break;
  }
  return std::nullopt;
}

void find_holes(std::span<LayoutField> fields, uint64_t size) {
  uint64_t used = 0;
  for (size_t index = 0; index < fields.size(); ++index) {
    used = std::max(used, fields[index].offset + fields[index].size);
    const uint64_t next = index + 1 < fields.size() ? fields[index + 1].offset : size;
    fields[index].hole_after = next - std::min(used, next);
  }
}

uint64_t count_hot_lines(std::span<const LayoutField> fields, uint32_t line_bytes) {
  uint64_t lines = 0;
  uint64_t counted_up_to = 0;
  for (const LayoutField& field : fields) {
    if (!field.is_hot) continue;
    const auto [start, end] = used_bytes(field);
    const uint64_t first = std::max(start / line_bytes, counted_up_to);
    counted_up_to = std::max(first, (std::max(end, start + 1) - 1) / line_bytes + 1);
    lines += counted_up_to - first;
  }
  return lines;
}

double count_visit_lines(const Layout& layout, std::span<const LayoutField> fields, uint64_t size) {
  constexpr uint64_t kHeapAlignment = 16;
  const StructUsage& usage = layout.usage;
  const uint64_t line_bytes = layout.line_bytes;
  const uint64_t step = usage.gap_bytes == 0 ? size
                                             : (size + usage.gap_bytes + kHeapAlignment - 1) /
                                                   kHeapAlignment * kHeapAlignment;
  WeightedMean mean;
  for (const StructVisit& visit : usage.visits) {
    std::vector<std::pair<uint64_t, uint64_t>> ranges;
    for (const StructVisit::Use& use : visit.uses) {
      const auto field = std::ranges::find(fields, use.member, &LayoutField::member);
      if (field != fields.end()) ranges.emplace_back(field->offset + use.offset, use.size);
    }
    std::ranges::sort(ranges);
    // After as many instances as a line has bytes, their places in their lines repeat.
    uint64_t lines = 0;
    uint64_t counted_up_to = 0;
    for (uint64_t instance = 0; instance < line_bytes; ++instance) {
      const uint64_t start = usage.first_address % line_bytes + instance * step;
      if (!visit.scans) counted_up_to = 0;
      for (const auto& [offset, bytes] : ranges) {
        const uint64_t first = std::max((start + offset) / line_bytes, counted_up_to);
        counted_up_to = std::max(first, (start + offset + bytes - 1) / line_bytes + 1);
        lines += counted_up_to - first;
      }
    }
    mean.add(static_cast<double>(lines) / static_cast<double>(line_bytes), visit.weight);
  }
  return mean.value().value_or(0);
}

void set_usage(Layout& layout, StructUsage usage) {
  layout.usage = std::move(usage);
  layout.visit_lines = count_visit_lines(layout, layout.fields, layout.size);
  layout.better = better_order(layout);
}

Layout layout_of(query::Identity identity, const Names& names, const Type& whole,
                 std::span<const PlaceCost> costs, const Machine& machine) {
  Layout layout{.type = std::move(identity),
                .is_union = whole.kind == Type::Kind::kUnion,
                .size = std::min(whole.size, kMaxFieldBytes),
                .alignment = std::max(whole.alignment, 1U),
                .line_bytes = machine.line_bytes()};
  for (const Member& member : whole.members)
    layout.fields.push_back(layout_field(names, whole, member));
  for (const PlaceCost& cost : costs) add_cost(whole, cost, layout);
  find_holes(layout.fields, layout.size);
  mark_hot_fields(layout.fields);
  layout.hot_lines = count_hot_lines(layout.fields, layout.line_bytes);
  StructVisit visit;
  for (const LayoutField& field : layout.fields) {
    const auto [start, end] = used_bytes(field);
    if (field.is_hot && end > start)
      visit.uses.push_back({field.member, start - field.offset, end - start});
  }
  set_usage(layout, {{std::move(visit)}});
  return layout;
}

}  // namespace memprof::analysis
