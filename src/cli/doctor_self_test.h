#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/doctor_checks.h"

namespace memprof::cli {

struct SelfTest {
  Run run;
  std::vector<SelfCheck> checks;
  std::string attributes;  ///< Of the events, as --dry-run prints them.
};

/// Records the workload with a source, or the best, and checks what the recording says of it.
SelfTest run_self_test(std::optional<Source> source);
/// Checks a recording of the workload that the user has made, perhaps with perf.
SelfTest judge_self_test(const std::string& path);

}  // namespace memprof::cli
