#include "profile/region_index.h"

#include <algorithm>

namespace memprof::profile {

RegionIndex::RegionIndex(std::span<const WorkRegion> regions) {
  for (uint32_t region = 0; region < regions.size(); ++region) {
    for (const WorkRegion::Span& span : regions[region].spans) {
      for (const uint32_t tid : {span.tid, 0U})
        entries_[{span.pid, tid}].push_back({span.start_ns, span.end_ns, region});
    }
  }
  for (auto one = entries_.begin(); one != entries_.end(); ++one)
    std::ranges::sort(one.value(), {}, &Entry::start_ns);
}

std::optional<uint32_t> RegionIndex::find(uint64_t pid, uint64_t tid, uint64_t time_ns) const {
  auto own = entries_.find({pid, tid});
  if (own == entries_.end()) own = entries_.find({pid, 0});
  if (own == entries_.end()) return std::nullopt;
  const auto after = std::ranges::upper_bound(own->second, time_ns, {}, &Entry::start_ns);
  if (after == own->second.begin() || time_ns >= std::prev(after)->end_ns) return std::nullopt;
  return std::prev(after)->region;
}

}  // namespace memprof::profile
