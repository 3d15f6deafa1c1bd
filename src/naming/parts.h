#pragma once

// Says in plain words which part of a container an access touched.

#include <cstdint>
#include <string>
#include <string_view>

#include "naming/fields.h"

namespace memprof::naming {

/// What data is for, in a container of libstdc++, libc++ or Rust's standard library.
enum class Role : uint8_t {
  kNone,
  kBuckets,
  kLinks,
  kHashes,
  kKeys,
  kValues,
  kCharacters,
  kCounts
};

std::string_view role_words(Role role);

/// The role that the code around plain bytes gives them, or data of no type. Either may be null.
Role role_by_code(const Names& names, TypedOffset place, const CodePoint* instruction,
                  const Site* site);

/// The same place within the outermost of the program's own types, if it is in one.
TypedOffset in_own_type(const Names& names, TypedOffset place);
/// Whether the label of its field has none of a library's names.
bool is_plain_field(const Names& names, TypedOffset place);
/// "node links", "keys (string characters)", or "User::name (string characters)".
std::string part_words(const Names& names, TypedOffset place);
/// The type's name, or for a library's what it is: "hash table nodes".
std::string plain_type_name(const Type& type);

}  // namespace memprof::naming
