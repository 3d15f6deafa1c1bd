#include <algorithm>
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

}  // namespace

std::optional<Reordering> better_order(const Layout& layout) {
  const std::span fields(layout.fields);
  if (layout.is_union || layout.hot_lines == 0 || fields.size() > kMaxReorderedFields ||
      naming::is_standard_name(layout.type.parts().name)) {
    return std::nullopt;
  }
  const auto first_free = std::ranges::find(fields, false, &LayoutField::is_fixed);
  if (first_free == fields.end()) return std::nullopt;
  const auto last_free = fields.end() - (fields.back().is_fixed ? 1 : 0);

  // The first free field may lie in the tail padding of a base.
  Reordering order{.fields = {fields.begin(), first_free}};
  for (const LayoutField& field : order.fields)
    order.size = std::max(order.size, field.offset + field.size);
  uint64_t end_bit = std::min(order.size, first_free->offset) * 8;

  std::vector<FieldRun> runs = runs_of({first_free, last_free});
  while (!runs.empty()) {
    // Hot fields first; then whatever needs the least padding here, the strictest of those first.
    const auto next = std::ranges::min_element(runs, {}, [&](const FieldRun& run) {
      return std::tuple(!run.is_hot, round_up_to(end_bit, uint64_t{run.alignment} * 8),
                        ~run.alignment, run.is_hot ? run.size : 0);
    });
    place_run(*next, end_bit, order);
    runs.erase(next);
  }
  for (const FieldRun& open : runs_of({last_free, fields.end()})) place_run(open, end_bit, order);
  order.size = round_up_to((end_bit + 7) / 8, layout.alignment);
  order.hot_lines = count_hot_lines(order.fields, layout.line_bytes);
  find_holes(order.fields, order.size);

  const bool is_smaller = order.size <= layout.size - layout.size / 8 && order.size < layout.size;
  const bool is_better =
      order.hot_lines < layout.hot_lines || (order.hot_lines == layout.hot_lines && is_smaller);
  return is_better ? std::optional(std::move(order)) : std::nullopt;
}

}  // namespace memprof::analysis
