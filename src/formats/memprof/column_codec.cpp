#include "formats/memprof/column_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

#include "formats/memprof/compression.h"

namespace memprof::formats {
namespace {

using OwnedColumn = CodedColumn<std::string>;
using Words = std::vector<uint64_t>;

struct Recipe {
  Coding coding;
  uint32_t low_bytes;
};
constexpr std::array<Recipe, 6> kRecipes = {{{Coding::kPlain, 0},
                                             {Coding::kGuided, 0},
                                             {Coding::kDelta, 0},
                                             {Coding::kDictionary, 0},
                                             {Coding::kDictionary, 1},
                                             {Coding::kDictionary, 2}}};
/// A trial costs as much as coding six times, so its result serves this many times its length.
constexpr size_t kTrialInterval = 32;

std::vector<std::string> cut_planes(const Words& words) {
  const uint64_t used = std::reduce(words.begin(), words.end(), uint64_t{0}, std::bit_or<>());
  std::vector<std::string> planes;
  std::string plane(words.size(), '\0');
  for (unsigned shift = 0; shift < 64 && used >> shift != 0; shift += 8) {
    std::ranges::transform(words, plane.begin(),
                           [shift](uint64_t word) { return static_cast<char>(word >> shift); });
    planes.push_back(compress(plane));
  }
  return planes;
}

template <size_t Count>
void weave_planes(const uint8_t* __restrict bytes, uint64_t* __restrict words, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    uint64_t word = 0;
#pragma GCC unroll 8
    for (size_t plane = 0; plane < Count; ++plane) {
      word |= uint64_t{bytes[plane * size + i]} << (8 * plane);
    }
    words[i] = word;
  }
}

void join_planes(const std::vector<std::string_view>& planes, std::span<uint64_t> words) {
  constexpr std::array kWeavers = {weave_planes<1>, weave_planes<2>, weave_planes<3>,
                                   weave_planes<4>, weave_planes<5>, weave_planes<6>,
                                   weave_planes<7>, weave_planes<8>};
  if (planes.size() > kWeavers.size()) fail("a column has {} planes", planes.size());
  if (planes.empty()) {
    std::ranges::fill(words, 0);
    return;
  }
  thread_local std::vector<char> bytes;
  bytes.resize(std::max(bytes.size(), planes.size() * words.size()));
  for (size_t i = 0; i < planes.size(); ++i) {
    decompress_into(planes[i], {bytes.data() + i * words.size(), words.size()});
  }
  kWeavers[planes.size() - 1](reinterpret_cast<const uint8_t*>(bytes.data()), words.data(),
                              words.size());
}

/// Numbers the different values of one column from 0, as they come.
class FirstSeen {
 public:
  explicit FirstSeen(size_t most_values)
      : shift_(64 - std::bit_width(2 * most_values)), slots_(size_t{1} << (64 - shift_)) {}

  uint32_t number_of(uint64_t value) {
    size_t at = value * 0x9e3779b97f4a7c15 >> shift_;
    for (; slots_[at] != 0; at = (at + 1) & (slots_.size() - 1)) {
      if (values_[slots_[at] - 1] == value) return slots_[at] - 1;
    }
    values_.push_back(value);
    slots_[at] = static_cast<uint32_t>(values_.size());
    return slots_[at] - 1;
  }
  const Words& values() const { return values_; }

 private:
  uint64_t shift_;
  std::vector<uint32_t> slots_;  ///< One more than a number; 0 if empty.
  Words values_;
};

/// A radix sort, which has no branches to mispredict.
void sort_by_bytes(Words& words) {
  uint64_t differing = 0;
  for (const uint64_t word : words) differing |= word ^ words.front();
  Words sorted(words.size());
  for (unsigned shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    std::array<uint32_t, 256> places = {};
    for (const uint64_t word : words) ++places[word >> shift & 0xff];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const uint64_t word : words) sorted[places[word >> shift & 0xff]++] = word;
    words.swap(sorted);
  }
}

void apply_dictionary(Words& words, OwnedColumn& column) {
  const unsigned low_bits = 8 * column.low_bytes;
  const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
  // Each word first gets the number of its entry in the order of arrival.
  FirstSeen seen(words.size());
  for (uint64_t& word : words) {
    word = uint64_t{seen.number_of(word >> low_bits)} << low_bits | (word & low_mask);
  }
  Words entries = seen.values();
  sort_by_bytes(entries);
  std::vector<uint32_t> ranks(entries.size());
  for (uint32_t rank = 0; rank < entries.size(); ++rank)
    ranks[seen.number_of(entries[rank])] = rank;
  for (uint64_t& word : words)
    word = uint64_t{ranks[word >> low_bits]} << low_bits | (word & low_mask);

  std::adjacent_difference(entries.begin(), entries.end(), entries.begin());
  column.base = std::exchange(entries.front(), 0);
  column.dictionary_size = static_cast<uint32_t>(entries.size());
  column.dictionary_planes = cut_planes(entries);
}

/// Turns values into the words of a guided column, or those back into values.
void follow_guide(std::span<uint64_t> items, std::span<const uint64_t> guide, bool to_words) {
  FirstSeen seen(guide.size());
  Words latest;
  for (size_t i = 0; i < items.size(); ++i) {
    const uint32_t number = seen.number_of(guide[i]);
    if (number == latest.size()) latest.push_back(0);
    const uint64_t given = items[i];
    items[i] ^= latest[number];
    latest[number] = to_words ? given : items[i];
  }
}

OwnedColumn code_with(Recipe recipe, std::span<const uint64_t> values, uint64_t minimum,
                      std::span<const uint64_t> guide) {
  OwnedColumn column = {.coding = recipe.coding, .low_bytes = recipe.low_bytes};
  Words words(values.begin(), values.end());
  if (recipe.coding == Coding::kPlain) {
    column.base = minimum;
    for (uint64_t& word : words) word -= minimum;
  } else if (recipe.coding == Coding::kDelta) {
    uint64_t previous = column.base = values.front();
    for (uint64_t& word : words) {
      const uint64_t step = word - std::exchange(previous, word);
      word = protozero::encode_zigzag64(static_cast<int64_t>(step));
    }
  } else if (recipe.coding == Coding::kGuided) {
    follow_guide(words, guide, true);
  } else {
    apply_dictionary(words, column);
  }
  column.planes = cut_planes(words);
  return column;
}

size_t coded_size(const OwnedColumn& column) {
  size_t size = 0;
  for (const std::string& plane : column.planes) size += plane.size();
  for (const std::string& plane : column.dictionary_planes) size += plane.size();
  return size;
}

void expand_dictionary(const CodedColumn<std::string_view>& column, std::span<uint64_t> values) {
  if (column.low_bytes > 7 || column.dictionary_size > values.size()) {
    fail("a column's dictionary is too large");
  }
  const unsigned low_bits = 8 * column.low_bytes;
  thread_local Words entries;
  entries.resize(column.dictionary_size);
  join_planes(column.dictionary_planes, entries);
  uint64_t sum = column.base;
  for (uint64_t& entry : entries) entry = (sum += entry) << low_bits;

  const std::span<const uint64_t> table = entries;
  const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
  for (uint64_t& value : values) {
    if (value >> low_bits >= table.size()) fail("a column points outside its dictionary");
    value = table[value >> low_bits] | (value & low_mask);
  }
}

}  // namespace

OwnedColumn ColumnEncoder::encode(std::span<const uint64_t> values,
                                  std::span<const uint64_t> guide) {
  if (values.empty()) return {};
  if (std::equal(values.data() + 1, values.data() + values.size(), values.data())) {
    return {.base = values[0]};
  }
  uint64_t minimum = UINT64_MAX;
  uint64_t maximum = 0;
  for (const uint64_t value : values) {
    minimum = std::min(minimum, value);
    maximum = std::max(maximum, value);
  }
  const auto suits = [&](Recipe recipe) {
    if (recipe.coding == Coding::kGuided) return !guide.empty();
    return recipe.coding == Coding::kPlain || maximum - minimum >= 256;
  };
  if (guide.empty() && maximum - minimum < 256) return code_with(kRecipes[0], values, minimum, {});

  values_since_trial_ += values.size();
  if (values_since_trial_ < values_in_trial_ * kTrialInterval) {
    return code_with(kRecipes[suits(kRecipes[best_]) ? best_ : 0], values, minimum, guide);
  }
  values_since_trial_ = 0;
  values_in_trial_ = values.size();
  std::optional<OwnedColumn> smallest;
  for (size_t i = 0; i < kRecipes.size(); ++i) {
    if (!suits(kRecipes[i])) continue;
    OwnedColumn column = code_with(kRecipes[i], values, minimum, guide);
    if (smallest && coded_size(column) >= coded_size(*smallest)) continue;
    smallest = std::move(column);
    best_ = i;
  }
  return std::move(*smallest);
}

void decode_column(const CodedColumn<std::string_view>& column, std::span<uint64_t> values,
                   std::span<const uint64_t> guide) {
  join_planes(column.planes, values);
  uint64_t base = column.base;
  switch (column.coding) {
    case Coding::kPlain:
      if (base == 0) return;
      for (uint64_t& value : values) value += base;
      return;
    case Coding::kDelta:
      for (uint64_t& value : values) value = base += protozero::decode_zigzag64(value);
      return;
    case Coding::kDictionary:
      expand_dictionary(column, values);
      return;
    case Coding::kGuided:
      if (guide.size() != values.size()) fail("a column that has no guide is coded by one");
      follow_guide(values, guide, false);
      return;
  }
  fail("a column has an unknown coding");
}

}  // namespace memprof::formats
