#pragma once

// The heaps of the recorded processes, at the moment that the stream has reached.
//
// The agents stamp their events in ticks of a cheap clock, and samples are in CLOCK_MONOTONIC
// nanoseconds. The recorder reads both clocks side by side at each drain, and moments in between
// are interpolated.

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "model/recording.h"
#include "record/heap/history.h"

namespace memprof::record {

/// One moment on both clocks.
struct ClockReading {
  uint64_t ns = 0;
  uint64_t ticks = 0;
};

/// What the agents have reported about heaps, and the stream has not yet been given.
struct HeapNews {
  std::vector<HeapRun> runs;
  std::vector<ClockReading> clock;  ///< In time order.
  bool damaged = false;             ///< The program has overwritten the agent's memory.
};

class Heaps {
 public:
  /// Takes the news and leaves it empty. Its events take effect in `advance`.
  void add(HeapNews& news);
  /// Replays the events up to a moment, but not past the last reading of the clocks. Moments do not
  /// go back. Events take up memory until they are replayed, so call it with or without samples.
  void advance(uint64_t time_ns) {
    if (!clock_.empty()) replay(time_ns);
  }
  /// Forgets the blocks of a process that is new, or has called exec.
  void reset(uint32_t pid) { history_.reset(pid); }

  /// The innermost block at an address, if it is not in doubt and has been there since `since_ns`.
  std::optional<Block> block_at(uint32_t pid, uint64_t address, uint64_t since_ns = UINT64_MAX);
  /// Whether a block is known to have been allocated by that moment.
  bool was_allocated_by(uint64_t serial, uint64_t time_ns) const;
  /// The thread's pointer to its thread-local storage, or 0.
  uint64_t thread_pointer(uint32_t pid, uint32_t tid) const;
  /// Whether the process has paused recording through annotate.h.
  bool paused(uint32_t pid) const;
  /// Every origin so far, by id. One appears when its first block does, so its addresses can be
  /// resolved against the mappings of that moment.
  std::span<const BlockOrigin> origins() const { return history_.origins(); }

  /// Adds a note for each reason why blocks lack names.
  void describe(Run& run) const;

 private:
  /// By `time_ns`, the blocks up to `serial` had been allocated.
  struct Milestone {
    uint64_t time_ns = 0;
    uint64_t serial = 0;
  };

  void replay(uint64_t time_ns);
  uint64_t ticks_at(uint64_t time_ns);

  HeapHistory history_;
  std::deque<ClockReading> clock_;
  std::deque<Milestone> milestones_ = {{}};  ///< Of the last seconds, in time order.
};

}  // namespace memprof::record
