#include "record/attribution/huge_page_survey.h"

#include <algorithm>

#include "base/clock.h"
#include "system/huge_pages.h"

namespace memprof::record {
namespace {

constexpr uint64_t kLeastMappingBytes = 2 << 20;
constexpr size_t kMostRanges = 4096;
constexpr uint64_t kFirstLookNs = 100 * kMillisecondNs;
constexpr uint64_t kLongestPauseNs = 2 * kSecondNs;
constexpr uint64_t kPausePerLook = 500;

}  // namespace

void HugePageSurvey::add(const Sample& sample) {
  --wanted_;
  touched_.emplace(sample.pid, sample.addr);
}

void HugePageSurvey::poll(uint64_t now_ns) {
  if (began_ns_ == 0) {
    began_ns_ = now_ns;
    next_look_ns_ = now_ns + kFirstLookNs;
  }
  // Only the latest samples count, since the mappings of earlier ones may have gone.
  if (now_ns + kFirstLookNs / 2 < next_look_ns_) return;
  wanted_ = kSamplesForALook;
  if (now_ns < next_look_ns_ || touched_.empty()) return;

  const uint64_t look_began_ns = monotonic_ns();
  for (auto place = touched_.begin(); place != touched_.end();) {
    const uint32_t pid = place->first;
    for (const HugeRange& range : system::read_huge_ranges(static_cast<pid_t>(pid))) {
      const auto within = touched_.lower_bound({pid, range.start});
      if (range.end - range.start < kLeastMappingBytes || within == touched_.end() ||
          *within >= Place(pid, range.end)) {
        continue;
      }
      const auto first = ranges_.upper_bound({pid, range.start});
      const auto last = std::find_if(first, ranges_.end(), [&](const auto& known) {
        return known.second.pid != pid || known.second.start >= range.end;
      });
      const bool is_fuller = std::all_of(first, last, [&](const auto& known) {
        return known.second.resident_bytes <= range.resident_bytes;
      });
      if (!is_fuller) continue;
      ranges_.erase(first, last);
      if (ranges_.size() < kMostRanges) ranges_[{pid, range.end}] = range;
    }
    place = touched_.upper_bound({pid, UINT64_MAX});
  }
  touched_.clear();
  wanted_ = 0;
  // The pauses double at first, so that a short run is seen too.
  next_look_ns_ = now_ns + std::max(std::min(now_ns - began_ns_, kLongestPauseNs),
                                    kPausePerLook * (monotonic_ns() - look_began_ns));
}

std::vector<HugeRange> HugePageSurvey::ranges() const {
  std::vector<HugeRange> all;
  all.reserve(ranges_.size());
  for (const auto& [end, range] : ranges_) all.push_back(range);
  return all;
}

}  // namespace memprof::record
