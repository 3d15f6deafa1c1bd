#pragma once

// Keys for analyses that need a report's tables and totals, but group by something finer than a
// label: a place in a type, or an instruction. Their labels are numbers, to be read back.

#include <span>
#include <string>
#include <string_view>

#include "query/table/report.h"

namespace memprof::query {

/// Its number for a sample must be below 2^63.
template <uint64_t (*number_of)(profile::View&, size_t)>
Key number_key(ColumnSet columns, naming::Detail detail) {
  return {.columns = columns,
          .detail = detail,
          .ids =
              [](profile::View& view, std::span<LabelId> out) {
                for (size_t i = 0; i < out.size(); ++i) out[i] = number_id(number_of(view, i));
              },
          .format = [](uint64_t number) { return std::to_string(number); }};
}

/// 0 for a number that was too large.
uint64_t number_in(std::string_view label);

/// Keeps apart the samples of each profile, whose ids are its own.
const Key& profile_key();
const profile::Profile& profile_in(std::string_view label,
                                   std::span<const profile::Profile> profiles);

/// Whether the user means `name` by `wanted`: all of it, a glob, or it without its outer scopes or
/// its template arguments.
bool is_meant(std::string_view wanted, std::string_view name);

/// "did you mean 'X'?" if `wanted` is a slip for one of `names`, and otherwise `advice`.
std::string suggest_name(std::string_view wanted, std::span<const std::string_view> names,
                         std::string_view advice);

}  // namespace memprof::query
