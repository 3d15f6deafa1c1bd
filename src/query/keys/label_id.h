#pragma once

// A key's value is a 64-bit id until its row is printed. An id is either a plain number, such as
// an address, or refers to a name. Names live in a range that no CPU can address, and an id means
// the same in every thread, so workers share nothing.

#include <cstdint>
#include <string>

#include "profile/view.h"

namespace memprof::query {

using LabelId = uint64_t;

enum class NameKind : uint8_t {
  kWord,           ///< A Word.
  kText,           ///< AddressSpaces::text
  kBracketedText,  ///< The same in brackets: a module that stands for its unnamed code.
  kAnonymous,      ///< AddressSpaces::region
  kSymbol,         ///< Module and symbol.
  kFrame,          ///< The stack frame of that symbol.
  kLine,           ///< Module and code point.
  kSite,
  kType,
  kField,  ///< Type and offset.
};

enum class Word : uint8_t {
  kNotApplicable,
  kNoAccess,
  kUnknown,
  kStack,
  kThreadLocal,
  kHost,
  kExact,
  kInferred,
  kNone,
  kEstimatedL1,
  kEstimatedL2,
  kEstimatedL3,
  kEstimatedMemory,
  kLocal,
  kRemote,
};

inline constexpr std::string_view kNotApplicableLabel = "N/A";
inline constexpr std::string_view kNoAccessLabel = "[no access]";
inline constexpr std::string_view kUnknownLabel = "[unknown]";

constexpr bool is_name(LabelId id) {
  return id >> 60 == 0x8;
}
constexpr NameKind kind_of(LabelId name) {
  return static_cast<NameKind>(name >> 56 & 0xf);
}
constexpr LabelId name_id(NameKind kind, uint32_t low, uint32_t high = 0) {
  return (0x80 | static_cast<uint64_t>(kind)) << 56 | uint64_t{high & 0xffffff} << 32 | low;
}
/// The two numbers that `name_id` took.
constexpr uint32_t low_of(LabelId name) {
  return static_cast<uint32_t>(name);
}
constexpr uint32_t high_of(LabelId name) {
  return static_cast<uint32_t>(name >> 32 & 0xffffff);
}
constexpr LabelId word_id(Word word) {
  return name_id(NameKind::kWord, static_cast<uint32_t>(word));
}
constexpr LabelId number_id(uint64_t number) {
  return is_name(number) ? word_id(Word::kUnknown) : number;
}
/// The place that an id of kind kField stands for.
constexpr naming::TypedOffset field_of(LabelId name) {
  return {high_of(name), low_of(name)};
}
LabelId symbol_id(const Names& names, const profile::FoundSymbol& found,
                  NameKind kind = NameKind::kSymbol);

/// The label of an id for which `is_name` holds.
std::string name_label(const profile::Profile& profile, LabelId name);

/// "load_orders (book.cpp:41)", or the name that annotate.h gave.
std::string site_label(const Site& site);
/// "book.cpp:41"
std::string line_label(const Frame& frame);
/// The frame that a sampled instruction is blamed on: the first in the user's own code.
const Frame* blamed_frame(const CodePoint& point);

}  // namespace memprof::query
