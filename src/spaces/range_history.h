#pragma once

// Which range covered an address at a moment, when later ranges replace earlier ones.
//
// The ends of all ranges cut the addresses into slots, the leaves of a segment tree. A range is
// listed at the O(log n) nodes that tile it, so those that ever covered a slot are the ones listed
// on its path to the root. Each list is in time order, and the latest entry so far wins.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace memprof::spaces {

class RangeHistory {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Answer {
    uint32_t value = kNone;       ///< Of the range that covers the slot.
    uint32_t next_value = kNone;  ///< Of the one that will cover it next.
    uint64_t from_ns = 0;         ///< The answer holds for [from_ns, until_ns).
    uint64_t until_ns = UINT64_MAX;
  };

  /// Ranges are added in time order, and then `seal` is called once.
  void add(uint64_t time_ns, uint64_t start, uint64_t end, uint32_t value);
  void seal();

  size_t slot_of(uint64_t address) const {
    // Samples come in no order that a branch predictor could learn, so this search has no branch.
    size_t slot = 0;
    for (size_t left = starts_.size(); left > 1; left -= left / 2) {
      slot += starts_[slot + left / 2] <= address ? left / 2 : 0;
    }
    return slot;
  }
  /// The first and the last address of a slot.
  std::pair<uint64_t, uint64_t> bounds_of(size_t slot) const {
    return {starts_[slot], slot + 1 < starts_.size() ? starts_[slot + 1] - 1 : UINT64_MAX};
  }
  Answer at(size_t slot, uint64_t time_ns) const;

 private:
  struct Range {
    uint64_t time_ns;
    uint64_t start;
    uint64_t end;
    uint32_t value;
  };

  template <class Visit>
  void for_each_tile(const Range& range, const Visit& visit) const;

  std::vector<Range> ranges_;
  std::vector<uint64_t> starts_ = {0};  ///< Of the slots.
  std::vector<uint32_t> list_starts_;   ///< By node, into `lists_`.
  std::vector<uint32_t> lists_;         ///< Indices into `ranges_`.
};

}  // namespace memprof::spaces
