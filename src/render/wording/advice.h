#pragma once

#include <string>
#include <vector>

#include "analysis/advice/advice.h"
#include "render/wording/source_text.h"

namespace memprof::render {

struct AdviceText {
  std::string subject;  ///< "nodes, at list.c:40"
  std::string evidence;
  std::string change;
  std::vector<std::string> code;

  /// With the code, on lines of its own.
  std::string whole_change() const;
};

AdviceText advice_text(const analysis::Advice& advice, const SourceLookup& source);

/// "up to 42% of the CPU time"
std::string gain_phrase(const analysis::Advice& advice, const query::Table& table);

/// For an empty list.
std::string why_no_advice(const analysis::Advising& advising, const query::Report& report);

}  // namespace memprof::render
