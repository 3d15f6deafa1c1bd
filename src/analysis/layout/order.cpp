#include <algorithm>
#include <functional>
#include <tuple>

#include "analysis/layout/layout.h"
#include "naming/user_code.h"

namespace memprof::analysis {
namespace {

constexpr size_t kMaxReorderedFields = 2000;

/// Fields that move together: one field, or a run of bit-fields.
struct FieldRun {
  std::span<const LayoutField> fields;
  uint64_t size = 0;
  uint32_t alignment = 1;
  bool is_hot = false;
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
    run.is_hot |= field.is_hot;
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

}  // namespace

std::optional<Reordering> better_order(const Layout& layout) {
  const std::span fields(layout.fields);
  if (layout.is_union || layout.hot_lines == 0 || fields.size() > kMaxReorderedFields ||
      naming::is_standard_name(layout.type.parts().name)) {
    return std::nullopt;
  }
  const auto first_free = std::ranges::find(fields, false, &LayoutField::is_fixed);
  if (first_free == fields.end()) return std::nullopt;
  // Virtual bases follow the other fields, and where they would go then is not worked out.
  if (std::any_of(first_free, fields.end(), std::mem_fn(&LayoutField::is_base)))
    return std::nullopt;
  const std::span free(first_free, fields.end() - (fields.back().is_fixed ? 1 : 0));
  if (!follows_the_rules(layout, free)) return std::nullopt;

  Reordering order = lay_out(layout, free, [](std::vector<FieldRun>& runs, uint64_t end_bit) {
    // Hot fields first; then whatever needs the least padding here, the strictest of those first.
    return std::ranges::min_element(runs, {}, [&](const FieldRun& run) {
      return std::tuple(!run.is_hot, round_up_to(end_bit, uint64_t{run.alignment} * 8),
                        ~run.alignment, run.is_hot ? run.size : 0);
    });
  });
  order.hot_lines = count_hot_lines(order.fields, layout.line_bytes);
  find_holes(order.fields, order.size);

  const bool is_smaller = order.size <= layout.size - layout.size / 8 && order.size < layout.size;
  const bool is_better =
      order.hot_lines < layout.hot_lines || (order.hot_lines == layout.hot_lines && is_smaller);
  return is_better ? std::optional(std::move(order)) : std::nullopt;
}

}  // namespace memprof::analysis
