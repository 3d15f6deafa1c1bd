#pragma once

// How each language writes the changes that memprof advises. Each is a format string, whose
// arguments are named: {name} is the variable, {type} what it holds, and {bytes} a size.

#include <string_view>

#include "naming/languages.h"

namespace memprof::render {

struct Dialect {
  std::string_view comment;
  std::string_view struct_start;
  std::string_view member;  ///< {bounds} are those of an array.
  std::string_view struct_end;
  std::string_view aligned_member;  ///< Goes before a member that is to start a line.
  std::string_view padded_block;
  std::string_view pool;
  std::string_view reuse;
  std::string_view huge_pages;
  std::string_view prefetch;  ///< {element} is what to fetch.
};

/// A member is empty if the language has no way to say it.
const Dialect& dialect_of(naming::Language language);

/// For the nodes of a standard container in C++.
inline constexpr std::string_view kContainerPool =
    "std::pmr::monotonic_buffer_resource pool;\n"
    "// Declare {name} as the std::pmr:: form of its container, and construct it from &pool.";

}  // namespace memprof::render
