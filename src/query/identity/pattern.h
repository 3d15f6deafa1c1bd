#pragma once

// Matches what users type against names and labels.

#include <span>
#include <string>
#include <string_view>

#include "query/identity/identity.h"

namespace memprof::query {

/// Whether `pattern` is all of `label`, with `*` for any text and `?` for any one byte. Brackets
/// stand for themselves, because names such as [heap] have them.
bool matches_glob(std::string_view pattern, std::string_view label);

/// Whether a pattern of --where or of a budget selects it. The short label selects all namesakes,
/// and a longer one selects its thing also in a recording where that has no namesake.
bool matches(std::string_view pattern, const Identity& identity);

/// Whether the user means `name` by `wanted`: all of it, a glob, or it without its outer scopes or
/// its template arguments.
bool is_meant(std::string_view wanted, std::string_view name);

/// For an error: "did you mean 'X'?" if `wanted` is a slip for one of `names`, or else `advice`.
std::string suggest_name(std::string_view wanted, std::span<const std::string_view> names,
                         std::string_view advice);

}  // namespace memprof::query
