#pragma once

// Which row of one recording is which row of another. Most labels are the same in both. Others hold
// a number that moves: a line, an offset in a binary without symbols, a thread's id, the ordinal of
// an anonymous mapping. Labels that differ in nothing else keep their order when they move, so the
// two lists are aligned as a text diff aligns lines, preferring equal shifts and similar costs.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/compare/survey.h"

namespace memprof::analysis {

inline constexpr size_t kNoMatch = SIZE_MAX;

struct Builds {
  bool may_differ = false;  ///< If not, lines and offsets stay where they are.
  std::string_view old_program;
  std::string_view new_program;
};

/// For each row of `after`, the index of its row in `before`, or kNoMatch. No index comes twice.
std::vector<size_t> match_rows(const query::Keys& keys, std::span<const SurveyRow> before,
                               std::span<const SurveyRow> after, const Builds& builds);

/// Whether the key's labels are addresses, which mean nothing in another run.
bool is_address_key(const query::Key& key);

}  // namespace memprof::analysis
