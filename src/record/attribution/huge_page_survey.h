#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "model/process.h"
#include "model/sample.h"

namespace memprof::record {

/// Finds out now and then whether the large mappings that samples touch are on huge pages.
class HugePageSurvey {
 public:
  /// Takes note of a sample's address. It is called for every sample.
  void notice(const Sample& sample) {
    if (wanted_ != 0 && (sample.flags & kHasAddress) != 0) add(sample);
  }
  /// Looks at the processes, if it is time to. That takes at most 0.2% of the time.
  void poll(uint64_t now_ns);

  /// Each mapping as it was when most of it was resident.
  std::vector<HugeRange> ranges() const;

 private:
  using Place = std::pair<uint32_t, uint64_t>;  ///< A pid and an address.
  static constexpr uint32_t kSamplesForALook = 256;

  void add(const Sample& sample);

  std::set<Place> touched_;  ///< Since the last look.
  uint32_t wanted_ = 0;
  uint64_t began_ns_ = 0;
  uint64_t next_look_ns_ = 0;
  std::map<Place, HugeRange> ranges_;  ///< By their ends.
};

}  // namespace memprof::record
