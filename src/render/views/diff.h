#pragma once

#include <string>
#include <vector>

#include "analysis/compare/comparison.h"
#include "query/table/outline.h"
#include "render/writers/grid.h"

namespace memprof::render {

// Under `limits`, the rows that changed most are shown, among those with that share on either side.
std::string diff_text(const analysis::Comparison& comparison, const query::Limits& limits,
                      const TextStyle& style);
std::string diff_markdown(const analysis::Comparison& comparison, const query::Limits& limits);
/// An object, without a line end.
std::string diff_json(const analysis::Comparison& comparison, const query::Limits& limits);
std::string diff_csv(const analysis::Comparison& comparison, const query::Limits& limits);

// These are raw: each rendering escapes them.

/// The sentences above the tables.
std::vector<std::string> diff_header(const analysis::Comparison& comparison);
/// "+12.3%"
std::string signed_percent(double fraction);
/// "+12.3%", "new" or "gone".
std::string change_text(const analysis::Change& change);
/// "+2.0% to +23.1%", or in `unit` where there are too few samples for a ratio.
std::string interval_text(const analysis::Change& change, std::string_view unit);

/// {"low": , "high": }, or null.
std::string interval_json(const std::optional<analysis::Interval>& interval);
/// A list of strings.
std::string texts_json(std::span<const std::string> texts);

}  // namespace memprof::render
