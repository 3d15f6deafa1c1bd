#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace memprof::cli {

/// One thing that a source should get right, against the workload's known answer.
struct SelfCheck {
  enum class Outcome : uint8_t { kPassed, kFailed, kUntested };

  std::string subject;
  Outcome outcome = Outcome::kFailed;
  std::string evidence;
};

/// Judges a recording of the self-test's workload.
std::vector<SelfCheck> check_workload(const profile::Profile& profile);

}  // namespace memprof::cli
