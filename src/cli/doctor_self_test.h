#pragma once

#include <optional>
#include <string>

#include "model/event.h"

namespace memprof::cli {

/// The option of `doctor` that runs the workload.
inline constexpr const char* kWorkloadOption = "--run-workload";

/// Chases pointers through one array for most of a second.
void run_self_test_workload();

struct SelfTest {
  bool passed = false;
  std::string evidence;
};

/// Records the workload with a source, or the best, and checks that a report blames its array.
SelfTest run_self_test(std::optional<Source> source);

}  // namespace memprof::cli
