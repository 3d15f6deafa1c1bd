#pragma once

// The sentences that go with a report or a comparison.

#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/comparison.h"
#include "query/table/report.h"

namespace memprof::render {

/// For a key that is N/A throughout an event: what would measure it.
std::string_view how_to_measure(query::Key::Needs needs, const Event& event);

/// Each without its full stop, and no two alike.
std::vector<std::string> note_sentences(const query::Report& report);

/// Each without its full stop.
std::vector<std::string> warning_sentences(const analysis::Comparison& comparison);
std::vector<std::string> note_sentences(const analysis::Comparison& comparison);

}  // namespace memprof::render
