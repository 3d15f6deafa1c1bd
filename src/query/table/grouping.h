#pragma once

// What the analyses that group samples by several ids at once have in common.

#include <span>

#include "base/hash.h"
#include "query/keys/label_id.h"

namespace memprof::query {

struct IdsHash {
  size_t operator()(std::span<const LabelId> ids) const {
    uint64_t sum = 0;
    for (const LabelId id : ids) sum = sum * 0x9e3779b97f4a7c15 + id;
    return mix(sum);
  }
};

/// Whether the costs of two events, perhaps of different recordings, may be added.
inline bool share_a_table(const Event& a, const Event& b) {
  return a.role == b.role && a.name == b.name && cost_unit(a) == cost_unit(b) &&
         a.latency_threshold == b.latency_threshold;
}

}  // namespace memprof::query
