#pragma once

// A refactoring changes labels, and moves cost between rows. Rows of two builds are kin by what
// else they share: their variable, fields, block size and source file, and the code that touches
// them.

#include <span>
#include <vector>

#include "analysis/compare/comparison.h"

namespace memprof::analysis {

/// `keys`, and each grouping whose breakdown tells about the kinship of their rows.
std::vector<query::Keys> with_kinship_groupings(const query::Keys& keys);

/// Joins each row that came with a row that went, where they are kin.
void pair_renamed(std::vector<RowPair>& rows, const TablePair& tables, const query::Keys& keys);

/// For each row: the same, with what it has taken over from kin that have clearly shrunk counted
/// as its own before. A row that came may take over from any that went.
std::vector<RowPair> with_moved_costs(std::span<const RowPair> rows, const TablePair& tables,
                                      const query::Keys& keys, bool paired);

}  // namespace memprof::analysis
