#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/parallel.h"

namespace memprof {

/// Cuts the items into ordered parts around sampled pivots, and has a thread sort each.
template <class T, class Less>
void parallel_sort(std::span<T> items, const Less& less) {
  constexpr size_t kLeastItemsToSplit = 1 << 14;
  constexpr size_t kPivotSamples = 255;
  const size_t workers = worker_count();
  std::vector<std::span<T>> parts = {items};
  while (parts.size() < workers && items.size() / parts.size() >= kLeastItemsToSplit) {
    std::vector<std::span<T>> halves(2 * parts.size());
    parallel_for(parts.size(), workers, [&](size_t /*worker*/, size_t index) {
      const std::span<T> part = parts[index];
      if (part.empty()) return;
      std::vector<T> samples(kPivotSamples);
      for (size_t i = 0; i < kPivotSamples; ++i) samples[i] = part[i * part.size() / kPivotSamples];
      std::sort(samples.begin(), samples.end(), less);
      const T& pivot = samples[kPivotSamples / 2];
      const auto middle = std::partition(part.begin(), part.end(),
                                         [&](const T& item) { return less(item, pivot); });
      halves[2 * index] = {part.begin(), middle};
      halves[2 * index + 1] = {middle, part.end()};
    });
    parts = std::move(halves);
  }
  parallel_for(parts.size(), workers, [&](size_t /*worker*/, size_t index) {
    std::sort(parts[index].begin(), parts[index].end(), less);
  });
}

}  // namespace memprof
