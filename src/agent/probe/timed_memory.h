#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "agent/probe/safe_pages.h"
#include "agent/wire/messages.h"
#include "arch/memory.h"

namespace memprof::agent::sampling {

/// The program's memory as the interpreter reads it, with a stopwatch on the loads.
///
/// The interpreter makes the program's accesses in the program's order, so each load meets the
/// caches much as the real one will. Two things spoil that, and such loads are not timed:
///
///     interrupt        kWindow instructions on
///         |--------------------|---------------------------------------------->
///          the core has fetched  a line that has just missed, or its neighbour, is in the cache
///          these lines already   for the interpreter, but the program would still be waiting
///
/// A strided scan needs more. At the interpreter's pace the prefetcher is never late, as it is for
/// the program. So the next strides are timed together at full speed, and the result is kept if the
/// program turns out to go that far.
///
/// A sweep, which skips no line, has the opposite trouble: some prefetchers give up on one as slow
/// as the interpreter's. Its misses are not the program's, and are left out. So are its hits, if it
/// takes a new line at nearly every step: the program may be waiting for those.
///
/// The interrupt pushes lines out of the first level, and some of them past the second. A load that
/// goes round the same addresses brings them back, so it is timed again on its third lap.
class TimedMemory final : public arch::Memory {
 public:
  /// More instructions than any core has in flight.
  static constexpr uint32_t kWindow = 640;

  /// Begins a run, in which loads are timed or not.
  void begin_run(bool timing);
  /// One more instruction has run.
  void advance() { ++step_; }

  std::span<const wire::TimedLoad> timed_loads() const { return {loads_.data(), load_count_}; }
  /// Whether there is no room for more, or the run only repeats loads that were timed enough.
  bool has_enough() const {
    return load_count_ == loads_.size() || step_ > last_useful_step_ + 2 * kWindow;
  }
  float hit_cycles() const { return hit_cycles_; }
  /// Whether lines that were cached when the timed run began are gone, as they are once a
  /// hypervisor has moved this CPU to another core.
  bool lost_caches() const;

  bool fetch(uint64_t address, void* out, size_t size) override;
  bool load(uint64_t ip, uint64_t address, void* out, size_t size) override;
  void touch(uint64_t address) override;

 private:
  enum class Origin : uint8_t { kNear, kOuterCache, kMemory };
  struct Line {
    uint32_t tag = 0;
    uint32_t arrival_step = 0;      ///< From when the program surely has it. 0 if it is untouched.
    Origin origin = Origin::kNear;  ///< Its own, or that of a neighbour that it came with.
  };
  struct LoadHistory {
    uint32_t tag = 0;
    uint8_t timings = 0;
    uint16_t misses = 0;
    bool scans = false;  ///< Its loads between two scans would not be typical.
    uint32_t executions = 0;
    uint32_t lap = 0;  ///< The executions until it was first back at `first_address`.
    uint64_t first_address = 0;
    // Of its last execution that touched a new line:
    uint32_t step = 0;
    uint32_t strides = 0;  ///< Equal ones in a row.
    uint64_t address = 0;
    int64_t stride = 0;
    uint32_t scan_end = 0;  ///< The count of strides that proves `scan_cycles` to be the program's.
    uint32_t scan_cycles = 0;
    // Of its last execution:
    uint64_t last_address = 0;
    uint64_t moved = 0;        ///< From the address before.
    uint32_t short_moves = 0;  ///< In a row, each of a line at most.
    uint64_t last_value = 0;
    uint64_t value_distance = 0;  ///< From the value before.
    uint32_t hops = 0;            ///< In a row.
  };

  /// Entries last for one run, or until another key needs their place.
  template <class Entry, size_t Size>
  Entry& entry_of(std::array<Entry, Size>& table, uint64_t key);
  uint32_t tag_of(uint64_t key) const;
  /// A line near this one that is still on its way from further off, and may have brought this one
  /// along. Null if there is none.
  const Line* slower_neighbour(uint64_t line, Origin than) const;
  void measure(LoadHistory& history, uint64_t ip, uint64_t address);
  /// Whether the load is part of a strided scan.
  bool follow_scan(LoadHistory& history, uint64_t ip, uint64_t address);
  /// Forgets the load's timings if they were of a first lap, and a third one begins.
  void follow_laps(LoadHistory& history, uint64_t ip, uint64_t address);
  /// Notes whether the load follows links: its address moves as its last value did, or a multiple.
  static void follow_links(LoadHistory& history, uint64_t value);
  void keep(const wire::TimedLoad& load);

  /// Far enough apart that no prefetcher brings one with another.
  struct alignas(1024) Witness {
    volatile uint32_t run = 0;
  };

  std::array<Witness, 2> witnesses_;
  SafePages pages_;
  bool timing_ = false;
  uint32_t run_ = 0;
  uint32_t step_ = 0;
  uint32_t last_useful_step_ = 0;
  float hit_cycles_ = 0;
  size_t load_count_ = 0;
  std::array<Line, 2048> lines_;
  std::array<LoadHistory, 512> histories_;
  std::array<wire::TimedLoad, wire::kMaxProbedLoads> loads_;
};

}  // namespace memprof::agent::sampling
