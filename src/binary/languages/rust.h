#pragma once

// What rustc calls things, and how it describes enums and the standard library's containers.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "binary/die.h"

namespace memprof::binary::rust {

/// A legacy or v0 symbol without its hashes. Nothing for any other text.
std::optional<std::string> demangle(std::string_view symbol);

struct EnumLayout {
  /// The fields of all variants, and the discriminant if it has bytes of its own, with their names.
  std::vector<std::pair<Die, std::string>> fields;
  bool overlaps = false;  ///< Whether several variants have fields.
};
/// Nothing unless the record is an enum with data.
std::optional<EnumLayout> enum_layout(const Die& record);
/// The part of a path of members that lies outside enums: "shape" of "shape.Circle::radius".
std::string_view outside_enums(std::string_view members);

/// What a container keeps behind a pointer that it declares with another type.
enum class Contents : uint8_t {
  kAsDeclared,
  kElements,  ///< Of its first type argument, as in a Vec.
  kTable,     ///< Control bytes, with entries of its first type argument below them.
};
Contents contents_of(std::string_view qualified_name);
/// Whether a member of such a container is that pointer, or wraps it.
bool leads_to_contents(std::string_view member);

enum class TablePart : uint8_t { kUnknown, kControl, kEntry };
/// What lies at `offset` + n * `stride` from a HashMap's pointer.
TablePart table_part(int64_t offset, uint64_t stride, uint64_t entry_bytes);

}  // namespace memprof::binary::rust
