#include "agent/probe/stopwatch.h"

#include <algorithm>
#include <array>
#include <span>

#include "arch/host.h"

#if MEMPROF_HAS_PROBE

namespace memprof::agent::sampling {

uint32_t time_load(uint64_t ip, uint64_t address) {
  return arch::time_load(ip, address);
}

float time_hits() {
  std::array<uint32_t, 33> readings = {};
  for (uint32_t& reading : readings) reading = time_load(0, reinterpret_cast<uint64_t>(&reading));
  // The counter may move in steps longer than a hit, so it takes a mean: one without interrupts.
  const uint32_t limit = 2 * std::ranges::min(readings) + 32;
  float sum = 0;
  float count = 0;
  for (const uint32_t reading : std::span(readings).subspan(1)) {
    if (reading > limit) continue;
    sum += static_cast<float>(reading);
    ++count;
  }
  return sum / std::max(count, 1.0F);
}

uint32_t time_strides(uint64_t address, int64_t stride, uint32_t warm_up, uint32_t counted) {
  uint64_t start = 0;
  // One loop serves both parts, since the prefetcher has learnt its load instruction.
#pragma GCC unroll 1
  for (uint32_t left = warm_up + counted; left != 0; --left) {
    if (left == counted) {
      arch::wait_for_loads();
      start = arch::read_cycles();
    }
    address += stride + arch::zero_after_load(address);
  }
  arch::wait_for_loads();
  return static_cast<uint32_t>((arch::read_cycles() - start) / counted);
}

}  // namespace memprof::agent::sampling

#endif
