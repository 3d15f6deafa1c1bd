#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gate/experiments.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::render {

struct ExperimentsView {
  std::string opening;  ///< The verdict on the recorded run, and why there is nothing to try if so.
  std::vector<gate::ExperimentResult> results;
  std::optional<gate::ExperimentResult> together;  ///< Of gate::winners.
  bool huge_pages_are_off = false;
};

/// For a run after which there is nothing to try, `is_idle` adds why.
std::string experiments_opening(const analysis::Consultation& consultation, bool is_idle);

Result experiments_result(const ExperimentsView& view, const SourceLookup& source);

}  // namespace memprof::render
