#include "analysis/layout/order.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "naming/user_code.h"

namespace memprof::analysis {
namespace {

constexpr size_t kMaxReorderedFields = 2000;

/// Fields that move together: one field, or a run of bit-fields.
struct FieldRun {
  std::span<const LayoutField> fields;
  uint64_t size = 0;
  uint32_t alignment = 1;
};

uint64_t round_up_to(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

std::vector<FieldRun> runs_of(std::span<const LayoutField> fields) {
  std::vector<FieldRun> runs;
  for (const LayoutField& field : fields) {
    if (runs.empty() || field.bit_size == 0 || runs.back().fields.back().bit_size == 0) {
      runs.push_back({{&field, 0}});
    }
    FieldRun& run = runs.back();
    run.fields = {run.fields.data(), run.fields.size() + 1};
    run.size = std::max(run.size, field.offset + field.size - run.fields.front().offset);
    if (field.bit_size == 0) run.alignment = field.alignment;
  }
  return runs;
}

/// Appends as a compiler would, where the struct so far ends at `end_bit`.
void place_run(const FieldRun& run, uint64_t& end_bit, Reordering& order) {
  for (LayoutField field : run.fields) {
    const uint64_t unit_bits = uint64_t{field.alignment} * 8;
    // A bit-field starts at any bit, unless it would then cross the end of its unit.
    if (field.bit_size == 0 || end_bit % unit_bits + field.bit_size > field.size * 8) {
      end_bit = round_up_to(end_bit, unit_bits);
    }
    field.offset = end_bit / unit_bits * field.alignment;
    field.bit_offset = static_cast<uint32_t>(end_bit % unit_bits);
    end_bit += field.bit_size != 0 ? field.bit_size : field.size * 8;
    order.fields.push_back(std::move(field));
  }
}

/// Lays out the `free` fields after the fields that the language puts first and before an open
/// array. `next_run` picks the one to come next, given where the struct so far ends.
template <class Picker>
Reordering lay_out(const Layout& layout, std::span<const LayoutField> free,
                   const Picker& next_run) {
  const std::span fields(layout.fields);
  Reordering order{.fields = {fields.data(), free.data()}};
  for (const LayoutField& field : order.fields)
    order.size = std::max(order.size, field.offset + field.size);
  // The first free field may lie in the tail padding of a base.
  const auto first = std::ranges::find_if(free, [](const auto& field) { return field.size != 0; });
  uint64_t end_bit = std::min(order.size, first != free.end() ? first->offset : order.size) * 8;
  for (std::vector<FieldRun> runs = runs_of(free); !runs.empty();) {
    const auto next = next_run(runs, end_bit);
    place_run(*next, end_bit, order);
    runs.erase(next);
  }
  for (const FieldRun& open : runs_of(fields.subspan(order.fields.size())))
    place_run(open, end_bit, order);
  order.size = round_up_to(std::max(order.size, (end_bit + 7) / 8), layout.alignment);
  return order;
}

/// Whether these rules give the struct the layout that it has. If not, it holds something that they
/// do not know of, such as an unnamed bit-field, and a new order would not come out as promised.
bool follows_the_rules(const Layout& layout, std::span<const LayoutField> free) {
  const Reordering same =
      lay_out(layout, free, [](std::vector<FieldRun>& runs, uint64_t) { return runs.begin(); });
  const auto first_bit = [](const LayoutField& field) {
    return field.size == 0 ? 0 : field.offset * 8 + field.bit_offset;
  };
  return same.size == layout.size &&
         std::ranges::equal(same.fields, layout.fields, {}, first_bit, first_bit);
}

/// The fields that may move. Empty if the struct is not to be laid out anew.
std::span<const LayoutField> free_fields(const Layout& layout) {
  const std::span fields(layout.fields);
  if (layout.is_union || layout.visit_lines == 0 || fields.size() > kMaxReorderedFields ||
      naming::is_standard_name(layout.type.parts().name)) {
    return {};
  }
  const auto first_free = std::ranges::find(fields, false, &LayoutField::is_fixed);
  if (first_free == fields.end()) return {};
  // Virtual bases follow the other fields, and where they would go then is not worked out.
  if (std::any_of(first_free, fields.end(), std::mem_fn(&LayoutField::is_base))) return {};
  const std::span free(first_free, fields.end() - (fields.back().is_fixed ? 1 : 0));
  return follows_the_rules(layout, free) ? free : std::span<const LayoutField>();
}

/// Runs go by their rank; then whatever needs the least padding here, the strictest of those first.
template <class RankOf>
std::optional<Reordering> order_by(const Layout& layout, const RankOf& rank_of) {
  const std::span<const LayoutField> free = free_fields(layout);
  if (free.empty()) return std::nullopt;
  Reordering order = lay_out(layout, free, [&](std::vector<FieldRun>& runs, uint64_t end_bit) {
    return std::ranges::min_element(runs, {}, [&](const FieldRun& run) {
      return std::tuple(rank_of(run), round_up_to(end_bit, uint64_t{run.alignment} * 8),
                        ~run.alignment);
    });
  });
  order.hot_lines = count_hot_lines(order.fields, layout.line_bytes);
  order.visit_lines = count_visit_lines(layout, order.fields, order.size);
  find_holes(order.fields, order.size);
  return order;
}

/// For each member: twice the place of the heaviest visit that uses it, and one more if that leaves
/// most of it unused, as with the first element of an array.
std::vector<size_t> ranks_by_visit(const Layout& layout) {
  const std::vector<StructVisit>& visits = layout.usage.visits;
  std::vector<size_t> ranks(layout.fields.size(), 2 * visits.size());
  for (size_t visit = 0; visit < visits.size(); ++visit) {
    for (const StructVisit::Use& use : visits[visit].uses) {
      const bool is_partial = layout.fields[use.member].size > std::max<uint64_t>(2 * use.size, 16);
      ranks[use.member] = std::min(ranks[use.member], 2 * visit + (is_partial ? 1 : 0));
    }
  }
  return ranks;
}

/// Those that weigh at least that share of the heaviest.
size_t count_visits(const Layout& layout, double least_share) {
  const std::vector<StructVisit>& visits = layout.usage.visits;
  return std::ranges::count_if(visits, [&](const StructVisit& one) {
    return one.weight >= least_share * visits.front().weight;
  });
}

size_t rank_of_run(const FieldRun& run, std::span<const size_t> ranks) {
  size_t rank = SIZE_MAX;
  for (const LayoutField& field : run.fields) rank = std::min(rank, ranks[field.member]);
  return rank;
}

}  // namespace

std::optional<Reordering> gathered_order(const Layout& layout) {
  // The fields of slighter visits stay in their order.
  constexpr double kLeastTellingShare = 0.05;
  const size_t cold = 2 * count_visits(layout, kLeastTellingShare);
  const std::vector<size_t> ranks = ranks_by_visit(layout);
  return order_by(layout,
                  [&](const FieldRun& run) { return std::min(rank_of_run(run, ranks), cold); });
}

std::optional<Reordering> packed_order(const Layout& layout) {
  return order_by(layout, [](const FieldRun& run) { return ~run.alignment; });
}

std::optional<Reordering> hot_part(const Layout& layout) {
  constexpr double kLeastHeavyShare = 0.2;
  const std::span<const LayoutField> free = free_fields(layout);
  if (free.size() != layout.fields.size()) return std::nullopt;
  const size_t heavy = count_visits(layout, kLeastHeavyShare);
  const std::vector<size_t> ranks = ranks_by_visit(layout);
  std::vector<FieldRun> runs = runs_of(free);
  std::erase_if(runs, [&](const FieldRun& run) { return rank_of_run(run, ranks) >= 2 * heavy; });
  if (runs.empty()) return std::nullopt;
  std::ranges::stable_sort(runs, std::greater(), &FieldRun::alignment);
  Reordering part;
  uint64_t end_bit = 0;
  for (const FieldRun& run : runs) place_run(run, end_bit, part);
  part.size = round_up_to((end_bit + 7) / 8, runs.front().alignment);
  part.visit_lines = count_visit_lines(layout, part.fields, part.size);
  return part;
}

bool saves_lines(const Layout& layout, const Reordering& order) {
  return order.visit_lines <= (1 - kLeastLayoutGain) * layout.visit_lines;
}

bool saves_bytes(const Layout& layout, const Reordering& order) {
  return static_cast<double>(order.size) <=
             (1 - kLeastLayoutGain) * static_cast<double>(layout.size) &&
         order.visit_lines <= layout.visit_lines;
}

std::optional<Reordering> better_order(const Layout& layout) {
  std::optional<Reordering> best;
  for (const auto& order : {gathered_order(layout), packed_order(layout)}) {
    if (!order || !(saves_lines(layout, *order) || saves_bytes(layout, *order))) continue;
    if (!best ||
        std::tie(order->visit_lines, order->size) < std::tie(best->visit_lines, best->size))
      best = order;
  }
  return best;
}

}  // namespace memprof::analysis
