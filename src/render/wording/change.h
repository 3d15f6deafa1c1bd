#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/comparison.h"

namespace memprof::render {

/// The sentences above a comparison's tables.
std::vector<std::string> diff_header(const analysis::Comparison& comparison);
/// "+12.3%", "new" or "gone".
std::string change_text(const analysis::Change& change);
/// "+2.0% to +23.1%", or in `unit` where there are too few samples for a ratio.
std::string interval_text(const analysis::Change& change, std::string_view unit);

/// For one of `among` changes that were compared at once. Empty if it is significant.
std::string why_not_significant(const analysis::Change& change, size_t among);

}  // namespace memprof::render
