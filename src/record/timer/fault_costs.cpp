#include "record/timer/fault_costs.h"

#include <algorithm>

#include "arch/host.h"

namespace memprof::record {

bool FaultCosts::are_worth_charging(const RawSample& raw) {
  constexpr uint64_t kUnchargedBytes = 8 << 20;
  faulted_bytes_ += raw.sample.period * std::max<uint64_t>(raw.page_bytes, arch::page_bytes());
  return faulted_bytes_ > kUnchargedBytes;
}

uint64_t FaultCosts::cost_ns(const RawSample& raw) {
  // A load maps a huge page that exists already: the page of zeros, or a file's.
  const DataSource access(raw.sample.data_src);
  const bool clears_huge_page =
      raw.page_bytes > arch::page_bytes() && (access.stores() || !access.loads());
  const uint64_t size = clears_huge_page ? raw.page_bytes : arch::page_bytes();
  const auto [entry, added] = page_costs_ns_.try_emplace(size);
  if (added) entry->second = measure_(size);
  return raw.sample.period * entry->second;
}

}  // namespace memprof::record
