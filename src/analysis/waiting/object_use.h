#pragma once

// Why a program waits for an object: how it walks through it, and what it makes of the caches.

#include <optional>
#include <span>

#include "analysis/waiting/data_use.h"
#include "analysis/waiting/memory_model.h"
#include "model/judgement.h"
#include "query/identity/identity.h"

namespace memprof::analysis {

/// Each figure is of the accesses that wait, or if none do, of all.
struct ObjectUse {
  AccessPattern pattern = AccessPattern::kUnknown;
  int64_t stride = 0;
  bool is_contended = false;           ///< Most of its waiting is for other threads.
  bool is_held_up = false;             ///< Most of it is for the misses of other stores.
  std::optional<uint64_t> footprint;   ///< Bytes.
  CacheLevel level = CacheLevel::kL1;  ///< The first that holds the footprint.
  uint64_t cache_bytes = 0;            ///< Of that level, or of the last one if it is memory.
  uint64_t tlb_reach = 0;              ///< With small pages.
  uint32_t line_bytes = 0;
  /// The bytes that sampled instructions use of each line that they bring in. It takes the probe.
  std::optional<uint32_t> bytes_of_a_line;
  std::optional<double> huge_page_share;  ///< Of the resident memory of its mappings.
  double straddling_share = 0;            ///< Of its time, at accesses that span two lines.
};

/// By each one's `object`, or by its `variable`.
HashMap<query::Identity, ObjectUse> object_uses(std::span<const DataUse> uses,
                                                query::Identity DataUse::* key = &DataUse::object);

}  // namespace memprof::analysis
