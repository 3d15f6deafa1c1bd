#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "perf/live/ring.h"
#include "perf/plan/plan.h"

namespace memprof::perf {

/// Counters that are open for every thread and CPU of a target, and share one ring for each CPU.
class EventSet {
 public:
  /// A descriptor that writes records.
  struct Member {
    int fd;
    int switch_fd;  ///< What enables and disables it: itself, or its group's leader.
    size_t counter;
    uint32_t cpu;
  };

  /// What the kernel has counted for one counter.
  struct Totals {
    uint64_t count = 0;
    uint64_t running_ns = 0;
    uint64_t lost = 0;  ///< 0 without PERF_FORMAT_LOST.
  };

  /// Opens them disabled, or to be enabled by the target's exec where `attr` says so. Threads that
  /// have gone are skipped, unless all have.
  EventSet(Kernel& kernel, const std::vector<Counter>& counters, const Target& target);

  /// Maps the rings anew. Returns the errno value, with nothing mapped, or 0.
  int map(size_t pages);
  void unmap() { rings_.clear(); }
  /// Directs each member to its CPU's ring.
  void connect();

  void set_enabled(size_t counter, bool enabled);
  /// The id that a member's records carry.
  uint64_t id_of(const Member& member) const;
  /// Summed over `cpus`, or over all if that is empty.
  Totals read_totals(size_t counter, const std::vector<uint32_t>& cpus = {}) const;

  const std::vector<Member>& members() const { return members_; }
  const std::deque<Ring>& rings() const { return rings_; }
  std::deque<Ring>& rings() { return rings_; }

 private:
  /// Returns the errno value, or 0.
  int open_member(const Counter& counter, size_t index, pid_t pid, uint32_t cpu);

  Kernel& kernel_;
  std::vector<EventFd> descriptors_;
  std::vector<Member> members_;
  std::vector<int> ring_fd_of_cpu_;
  std::deque<Ring> rings_;
};

}  // namespace memprof::perf
