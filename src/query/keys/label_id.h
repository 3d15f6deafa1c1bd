#pragma once

// A key's value is a 64-bit id while samples are counted. An id is either a plain number, such as
// an address, or refers to a name in one recording. Names live in a range that no CPU can address,
// and an id means the same in every thread, so workers share nothing. Several ids may stand for one
// thing, as the instructions of a source line do: a Directory turns them into identities.

#include <cstdint>

#include "profile/view.h"
#include "query/identity/identity.h"

namespace memprof::query {

using LabelId = uint64_t;

enum class NameKind : uint8_t {
  kWord,  ///< A Word.
  kHost,
  kText,           ///< AddressSpaces::text
  kBracketedText,  ///< The same in brackets: a module that stands for its unnamed code.
  kMapping,        ///< Profile::first_mapping_of_file
  kUnnamedCode,    ///< The same, for its code that has no symbol.
  kUnnamedData,    ///< The same, as an object.
  kAnonymous,      ///< AddressSpaces::region
  kSymbol,         ///< Module and symbol.
  kFrame,          ///< The stack frame of that symbol.
  kLine,           ///< Module and code point.
  kInlined,        ///< The same, for the inlined function that its line is in.
  kPath,           ///< Profile::paths
  kSite,
  kRegion,        ///< Run::regions
  kSharedMemory,  ///< A mapping that has no file behind it.
  kType,
  kField,  ///< Type and offset.
  kPart,   ///< The same in plain words; without a type, a naming::Role.
  kVariable,
  kFrameVariable,  ///< Module and code point.
  kTypeIn,         ///< A type, and the place that `place_in` gives.
};

constexpr bool is_name(LabelId id) {
  return id >> 61 == 0x4;
}
constexpr NameKind kind_of(LabelId name) {
  return static_cast<NameKind>(name >> 56 & 0x1f);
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
constexpr bool has_place(LabelId name) {
  return kind_of(name) == NameKind::kField ||
         (kind_of(name) == NameKind::kPart && high_of(name) != 0);
}
/// The place that such an id stands for.
constexpr naming::TypedOffset field_of(LabelId name) {
  return naming::TypedOffset::unpack(high_of(name), low_of(name));
}
inline LabelId symbol_id(const Names& names, const profile::FoundSymbol& found,
                         NameKind kind = NameKind::kSymbol) {
  const auto index = found.symbol - names.modules[found.module].symbols.data();
  return name_id(kind, static_cast<uint32_t>(index), found.module);
}

/// The frame that a sampled instruction is blamed on: the first in the user's own code.
inline const Frame* blamed_frame(const CodePoint& point) {
  if (point.frames.empty()) return nullptr;
  const Frame& frame = point.frames[point.user_frame < point.frames.size() ? point.user_frame : 0];
  return frame.file.empty() ? nullptr : &frame;
}

}  // namespace memprof::query
