#pragma once

// An ordinary user cannot sample the kernel, but can sample the page faults of user code, with
// their addresses. Each is charged what a page of its size costs on this machine. Counting faults,
// rather than dividing up the kernel's time, keeps system calls out of it.

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "model/observation.h"
#include "system/page_faults.h"

namespace memprof::record {

class FaultCosts {
 public:
  /// Gives the nanoseconds for a page of that many bytes.
  using Measure = std::function<uint64_t(size_t)>;

  explicit FaultCosts(Measure measure = system::measure_page_cost_ns)
      : measure_(std::move(measure)) {}

  /// Whether faults have come to matter, counting this sample, whose period is a number of faults.
  /// The first few megabytes go uncharged: every program starts with those, and a short one is then
  /// spared the measuring.
  bool are_worth_charging(const RawSample& raw);
  /// The kernel time that a decoded sample stands for.
  uint64_t cost_ns(const RawSample& raw);

 private:
  Measure measure_;
  uint64_t faulted_bytes_ = 0;
  std::map<uint64_t, uint64_t> page_costs_ns_;  ///< By size.
};

}  // namespace memprof::record
