#pragma once

#include <cstdint>
#include <vector>

#include "profile/view.h"

namespace memprof::query {

/// How much is known about an event's samples.
struct Coverage {
  // These four count samples, and add up to all of them.
  uint64_t exact = 0;
  uint64_t inferred = 0;
  uint64_t none = 0;  ///< An access whose address was not found.
  uint64_t no_access = 0;

  uint64_t exact_ip = 0;      ///< Samples.
  uint64_t with_latency = 0;  ///< Samples.
  uint64_t access_cost = 0;   ///< Of the samples that touch memory.
  uint64_t own_cost = 0;      ///< memprof's own.
  // With probed latencies only:
  uint64_t load_cost = 0;
  uint64_t measured_cost = 0;  ///< Of the loads that have a latency.

  Coverage& operator+=(const Coverage& other);
};

ColumnSet coverage_columns(const Run& run);

/// Adds the view's samples to the entries of their events.
void count_coverage(profile::View& view, std::vector<Coverage>& by_event);

}  // namespace memprof::query
