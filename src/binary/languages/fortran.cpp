#include "binary/languages/fortran.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

namespace memprof::binary::fortran {
namespace {

/// The offset of the word of a descriptor that an attribute's expression starts by reading.
std::optional<uint64_t> word_read_by(const Die& die, unsigned name) {
  auto attribute = die.attribute(name);
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (!attribute || dwarf_getlocation(&*attribute, &first, &count) != 0) return std::nullopt;
  const std::span<const Dwarf_Op> steps(first, count);
  if (count < 2 || steps[0].atom != DW_OP_push_object_address) return std::nullopt;
  if (steps[1].atom == DW_OP_deref) return 0;
  return steps[1].atom == DW_OP_plus_uconst ? std::optional(steps[1].number) : std::nullopt;
}

}  // namespace

std::optional<std::string> demangle(std::string_view symbol) {
  // Names are in lower case, so capitals are the compiler's marks.
  const bool is_flang = symbol.starts_with("_QM");
  if (!is_flang && !symbol.starts_with("__")) return std::nullopt;
  symbol.remove_prefix(is_flang ? 3 : 2);
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  const size_t capital = std::ranges::find_if(symbol, is_capital) - symbol.begin();
  if (capital < (is_flang ? 1U : 2U) || capital == symbol.size()) return std::nullopt;
  const size_t end = is_flang ? capital : capital - 1;
  const std::string_view rest = symbol.substr(end);
  if (is_flang ? rest[0] != 'P' && rest[0] != 'E' : !rest.starts_with("_MOD_")) return std::nullopt;
  return fmt::format("{}::{}", symbol.substr(0, end), rest.substr(is_flang ? 1 : 5));
}

bool is_column_major(const Die& array) {
  if (const auto order = array.number(DW_AT_ordering)) return *order == DW_ORD_col_major;
  const int language = dwarf_srclang(array.unit().raw());
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
         language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
         language == DW_LANG_Fortran08;
}

// DWARF does not state the size, but the bounds of the last dimension are the last words.
std::optional<uint64_t> descriptor_bytes(const Die& array) {
  constexpr uint64_t kMostBytes = 1 << 12;
  if (word_read_by(array, DW_AT_data_location) != 0U) return std::nullopt;
  uint64_t last_word = 0;
  for (const Die& dimension : array.children()) {
    for (const unsigned bound :
         {DW_AT_lower_bound, DW_AT_upper_bound, DW_AT_count, DW_AT_byte_stride}) {
      last_word = std::max(last_word, word_read_by(dimension, bound).value_or(0));
    }
  }
  return last_word < kMostBytes ? std::optional(last_word + 8) : std::nullopt;
}

}  // namespace memprof::binary::fortran
