#include "agent/probe/timed_memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "agent/probe/stopwatch.h"
#include "arch/host.h"

#if MEMPROF_HAS_PROBE

namespace memprof::agent::sampling {
namespace {

constexpr uint64_t kLineBytes = arch::line_bytes();
constexpr uint8_t kTimingsPerInstruction = 32;
/// Beyond a hit's reading: up to the first, the line was at hand; from the second, it was not.
constexpr float kNearCycles = 40;
constexpr float kMissCycles = 120;
/// An instruction that has missed this often is beyond what the core fetched for it.
constexpr uint8_t kMissesOutOfReach = 4;

/// A scan is this many equal strides of more than a line, in a loop no longer than this.
constexpr uint32_t kScanStrides = 3;
constexpr uint32_t kScanLoopSteps = 40;
constexpr uint32_t kWarmUpStrides = 40;
constexpr uint32_t kCountedStrides = 48;

/// A sweep is this many moves in a row that skip no line.
constexpr uint32_t kMovesOfASweep = 4;

/// A first lap with more misses than one in this many did not lose its lines to the interrupt.
constexpr uint32_t kLoadsPerStrayMiss = 5;

constexpr uint64_t kNeighbourLines = 2;

/// A link may be an index into records of up to this size.
constexpr uint64_t kLargestLinkBytes = 4096;
constexpr uint32_t kHopsOfAChase = 3;

uint64_t distance(uint64_t a, uint64_t b) {
  return a > b ? a - b : b - a;
}

size_t place_of(uint64_t key, size_t table_size) {
  return (key * 0xbf58476d1ce4e5b9 >> 40) % table_size;
}

}  // namespace

uint32_t TimedMemory::tag_of(uint64_t key) const {
  return static_cast<uint32_t>((key + (uint64_t{run_} << 48)) * 0x9e3779b97f4a7c15 >> 32);
}

const TimedMemory::Line* TimedMemory::slower_neighbour(uint64_t line, Origin than) const {
  for (uint64_t other = line - kNeighbourLines; other != line + kNeighbourLines + 1; ++other) {
    const Line& entry = lines_[place_of(other, lines_.size())];
    if (entry.tag == tag_of(other) && entry.origin > than && step_ < entry.arrival_step) {
      return &entry;
    }
  }
  return nullptr;
}

template <class Entry, size_t Size>
Entry& TimedMemory::entry_of(std::array<Entry, Size>& table, uint64_t key) {
  const uint32_t tag = tag_of(key);
  Entry& entry = table[place_of(key, Size)];
  if (entry.tag != tag) entry = {.tag = tag};
  return entry;
}

void TimedMemory::begin_run(bool timing) {
  pages_.begin_run();
  timing_ = timing;
  ++run_;
  step_ = 0;
  last_useful_step_ = kWindow;
  load_count_ = 0;
  if (!timing) return;
  for (Witness& witness : witnesses_) witness.run = run_;
  hit_cycles_ = time_hits();
}

bool TimedMemory::lost_caches() const {
  return std::ranges::all_of(witnesses_, [&](const Witness& witness) {
    const uint32_t cycles = time_load(0, reinterpret_cast<uint64_t>(&witness));
    return static_cast<float>(cycles) - hit_cycles_ > kMissCycles;
  });
}

bool TimedMemory::fetch(uint64_t address, void* out, size_t size) {
  if (!pages_.contains(address)) return false;
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  return true;
}

bool TimedMemory::load(uint64_t ip, uint64_t address, void* out, size_t size) {
  if (!pages_.contains(address) || !pages_.contains(address + size - 1)) return false;
  LoadHistory* const history = timing_ ? &entry_of(histories_, ip) : nullptr;
  if (history != nullptr) measure(*history, ip, address);
  // On a mispredicted path above, the copy would fetch the line before it is timed.
  arch::wait_for_loads();
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  if (history != nullptr && size <= sizeof(uint64_t)) {
    uint64_t value = 0;
    std::memcpy(&value, out, size);
    follow_links(*history, value);
  }
  return true;
}

void TimedMemory::follow_links(LoadHistory& history, uint64_t value) {
  const uint64_t moved = history.moved;
  const uint64_t cause = std::exchange(history.value_distance,
                                       distance(value, std::exchange(history.last_value, value)));
  const bool follows =
      cause != 0 && moved >= cause && moved / kLargestLinkBytes <= cause && moved % cause == 0;
  history.hops = follows ? history.hops + 1 : 0;
}

void TimedMemory::measure(LoadHistory& history, uint64_t ip, uint64_t address) {
  history.moved = distance(address, std::exchange(history.last_address, address));
  if (history.moved != 0)
    history.short_moves = history.moved <= kLineBytes ? history.short_moves + 1 : 0;
  follow_laps(history, ip, address);

  Line& line = entry_of(lines_, address / kLineBytes);
  uint32_t& arrival = line.arrival_step;
  const bool first = arrival == 0;
  if (step_ < arrival) return;
  if (first) arrival = step_ + kWindow;
  const bool scanning = first && follow_scan(history, ip, address);
  const bool wanted = !history.scans && history.timings < kTimingsPerInstruction &&
                      (step_ >= kWindow || history.misses >= kMissesOutOfReach);
  if (!wanted && (!first || scanning)) return;

  // A new line is read this way even if its time is not wanted, for the prefetcher's sake.
  const uint32_t cycles = time_load(ip, address);
  const float extra_cycles = static_cast<float>(cycles) - hit_cycles_;
  const bool missed = extra_cycles > kMissCycles;
  line.origin = extra_cycles < kNearCycles ? Origin::kNear : Origin::kOuterCache;
  if (missed) line.origin = Origin::kMemory;
  const bool outruns_prefetcher = first && history.moved > kLineBytes / 2;
  if (history.short_moves >= kMovesOfASweep && (missed || outruns_prefetcher)) return;
  if (missed) ++history.misses;
  if (const Line* leader = first ? slower_neighbour(address / kLineBytes, line.origin) : nullptr) {
    arrival = leader->arrival_step;
    line.origin = leader->origin;
    return;
  }
  if (line.origin == Origin::kNear) arrival = step_;
  if (!wanted) return;
  ++history.timings;
  keep({ip, address, cycles, history.hops >= kHopsOfAChase ? 1U : 0U});
}

void TimedMemory::follow_laps(LoadHistory& history, uint64_t ip, uint64_t address) {
  const uint32_t earlier = history.executions++;
  if (earlier == 0) {
    history.first_address = address;
    return;
  }
  if (address != history.first_address || history.moved == 0) return;
  if (history.lap == 0) history.lap = earlier;
  // Two laps within two windows: the first was over before any load was timed.
  if (earlier != 2 * history.lap || step_ < 2 * kWindow) return;
  // So many misses are the program's own, as when it makes a few passes over each new block.
  if (history.scans || history.misses * kLoadsPerStrayMiss > history.lap) return;
  const std::span timed(loads_.data(), load_count_);
  load_count_ -= std::ranges::remove(timed, ip, &wire::TimedLoad::ip).size();
  history.timings = 0;
}

bool TimedMemory::follow_scan(LoadHistory& history, uint64_t ip, uint64_t address) {
  const auto stride = static_cast<int64_t>(address - history.address);
  const bool continues = stride == history.stride && step_ - history.step <= kScanLoopSteps &&
                         address - history.address + kLineBytes > 2 * kLineBytes;
  history.strides = continues ? history.strides + 1 : 0;
  history.address = address;
  history.stride = stride;
  history.step = step_;
  if (!continues) history.scan_end = 0;
  if (history.strides < kScanStrides) return false;
  history.scans = true;

  if (history.scan_end == 0 && step_ >= kWindow && history.timings < kTimingsPerInstruction) {
    history.timings = kTimingsPerInstruction;
    constexpr uint32_t kStrides = kWarmUpStrides + kCountedStrides;
    for (uint32_t i = 0; i < kStrides; ++i) {
      if (!pages_.contains(address + i * stride)) return true;
    }
    arch::wait_for_loads();
    history.scan_cycles = time_strides(address, stride, kWarmUpStrides, kCountedStrides);
    history.scan_end = history.strides + kStrides;
  }
  if (history.strides < history.scan_end) last_useful_step_ = step_;
  if (history.strides == history.scan_end) {
    // A reading has the stopwatch's cost in it, less that of a hit.
    constexpr float kHitCycles = 4;
    keep({ip, address, history.scan_cycles + static_cast<uint32_t>(hit_cycles_ - kHitCycles)});
  }
  return true;
}

void TimedMemory::keep(const wire::TimedLoad& load) {
  if (load_count_ < loads_.size()) loads_[load_count_++] = load;
  last_useful_step_ = std::max(step_, kWindow);
}

void TimedMemory::touch(uint64_t address) {
  if (!timing_) return;
  uint32_t& arrival = entry_of(lines_, address / kLineBytes).arrival_step;
  if (arrival != 0) return;
  arrival = step_ + kWindow;
  if (pages_.contains(address)) __builtin_prefetch(reinterpret_cast<const void*>(address));
}

}  // namespace memprof::agent::sampling

#endif
