#pragma once

// Which row of one recording is which row of another.
//
// Most identities are the same in both. Others have a position that moves: a line, an offset in a
// binary without symbols, a thread's id, the ordinal of an anonymous mapping. So matching has
// steps:
//
//   1. Identities with one short label, apart from their positions, form a family:
//      the sites `make (util.c:*)`.
//   2. Those of one origin form a strand of it: net/util.c, disk/util.c. Strands are paired as
//      namesakes are, so a build in another folder still matches.
//   3. Positions keep their order when they move, so two strands are aligned as a text diff aligns
//      lines, preferring equal shifts and similar costs.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/compare/survey.h"
#include "base/hash.h"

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

/// A baseline or an older recording may not know the origins of a family, and then holds the sum of
/// its namesakes. This sums the rows of the other side in the same way, under their short labels.
void merge_where_origins_are_unknown(const query::Keys& keys, std::vector<SurveyRow>& before,
                                     std::vector<SurveyRow>& after, const Builds& builds);

/// The identities under the `k`th key whose labels alone would not tell their strands apart.
HashSet<query::Identity> in_need_of_origins(const query::Keys& keys, size_t k,
                                            std::span<const SurveyRow> rows);

}  // namespace memprof::analysis
