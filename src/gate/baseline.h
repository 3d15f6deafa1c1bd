#pragma once

#include <string>
#include <string_view>

#include "analysis/compare/survey.h"

namespace memprof::gate {

inline constexpr size_t kMaxBaselineBytes = 4 << 20;
inline constexpr int kMaxBaselineDepth = 16;
inline constexpr size_t kMaxRuns = 1000;

/// A baseline leaves out the rows under this share of their table, so that it stays small.
inline constexpr double kLeastBaselineShare = 0.001;

/// Whether a baseline would hold the row.
bool is_kept(const analysis::SurveyTable& table, const analysis::SurveyRow& row);

/// JSON with a row on each line, in the order of their labels.
std::string baseline_json(const analysis::Survey& survey);

/// Throws an Error that starts with `name`.
analysis::Survey parse_baseline(std::string_view bytes, const std::string& name);

}  // namespace memprof::gate
