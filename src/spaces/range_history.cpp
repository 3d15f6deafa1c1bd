#include "spaces/range_history.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace memprof::spaces {

void RangeHistory::add(uint64_t time_ns, uint64_t start, uint64_t end, uint32_t value) {
  ranges_.push_back({time_ns, start, end, value});
}

template <class Visit>
void RangeHistory::for_each_tile(const Range& range, const Visit& visit) const {
  size_t low = starts_.size() + slot_of(range.start);
  size_t high = starts_.size() + slot_of(range.end);
  for (; low < high; low /= 2, high /= 2) {
    if (low % 2 != 0) visit(low++);
    if (high % 2 != 0) visit(--high);
  }
}

void RangeHistory::seal() {
  for (const Range& range : ranges_) starts_.insert(starts_.end(), {range.start, range.end});
  std::ranges::sort(starts_);
  starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
  starts_.shrink_to_fit();

  // Each node's counter starts at the end of its list, which is then filled backwards.
  list_starts_.assign(2 * starts_.size() + 1, 0);
  for (const Range& range : ranges_)
    for_each_tile(range, [&](size_t node) { ++list_starts_[node]; });
  std::partial_sum(list_starts_.begin(), list_starts_.end(), list_starts_.begin());
  lists_.resize(list_starts_.back());
  for (auto index = static_cast<uint32_t>(ranges_.size()); index-- > 0;) {
    for_each_tile(ranges_[index], [&](size_t node) { lists_[--list_starts_[node]] = index; });
  }
}

RangeHistory::Answer RangeHistory::at(size_t slot, uint64_t time_ns) const {
  uint32_t past = 0;  // One more than the index of the latest range so far.
  uint32_t next = kNone;
  for (size_t node = starts_.size() + slot; node != 0; node /= 2) {
    const auto list =
        std::span(lists_).subspan(list_starts_[node], list_starts_[node + 1] - list_starts_[node]);
    const auto later = std::ranges::partition_point(
        list, [&](uint32_t index) { return ranges_[index].time_ns <= time_ns; });
    if (later != list.begin()) past = std::max(past, later[-1] + 1);
    if (later != list.end()) next = std::min(next, *later);
  }
  Answer answer;
  if (past != 0) {
    answer.value = ranges_[past - 1].value;
    answer.from_ns = ranges_[past - 1].time_ns;
  }
  if (next != kNone) {
    answer.next_value = ranges_[next].value;
    answer.until_ns = ranges_[next].time_ns;
  }
  return answer;
}

}  // namespace memprof::spaces
