#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/remedies.h"

namespace memprof {

/// How a run differs from the plain program. The default is no difference.
struct Treatment {
  std::vector<RemedyRule> rules;
  std::vector<std::string> tunables;  ///< For GLIBC_TUNABLES.
  std::string allocator;              ///< The path of a library to preload.
  bool with_agent = false;  ///< Even without rules, to see the allocator or count the work.
};

/// A run that was not sampled.
struct TimedRun {
  int exit_status = 0;  ///< Or 128 + signal.
  bool timed_out = false;
  double time_ns = 0;           ///< On the wall clock.
  double time_for_work_ns = 0;  ///< That of a unit of work, or the same if the work is not known.
  uint64_t peak_bytes = 0;
  uint64_t page_faults = 0;
  uint64_t output_digest = 0;
  std::string last_error;  ///< The last line that it wrote to standard error.
  // As in wire::Trial.
  bool has_matched = false;
  bool has_applied = false;
  bool has_new_malloc = false;
};

}  // namespace memprof
