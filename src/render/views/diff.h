#pragma once

#include <optional>

#include "analysis/compare/comparison.h"
#include "query/table/outline.h"
#include "render/writers/result.h"

namespace memprof::render {

/// Under `limits`, the rows that changed most are shown, among those with that share on either
/// side.
Result diff_result(const analysis::Comparison& comparison, const query::Limits& limits);

/// "low" and "high", or null if there is no upper end.
Value interval_value(const std::optional<analysis::Interval>& interval);

}  // namespace memprof::render
