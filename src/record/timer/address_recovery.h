#pragma once

// A load such as `mov rax,[rax+rdx]` destroys its own address. Its samples wait here while an
// execute breakpoint catches the registers before the same instruction's next executions. Each
// sample then takes one hit's address and moment, and is marked as inferred.

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "arch/x86/access.h"
#include "perf/live/breakpoint.h"

namespace memprof::record {

/// The Sample::event of a hit on its way through the recorder's queue. It is never stored.
inline constexpr uint64_t kRecoveryHit = UINT64_MAX;

class AddressRecovery {
 public:
  /// Gets each sample back, with the address if one was found.
  using Done = std::function<void(RawSample&, const decode::Access&, std::optional<uint64_t>)>;

  AddressRecovery(perf::Kernel& kernel, Done done) : kernel_(kernel), done_(std::move(done)) {}

  /// `raw` has its registers, and the IP of the access. The access has a `before`.
  void add(RawSample raw, const decode::Access& access, uint64_t bias);

  /// Collects hits, to be given to `take_hit` in time order with everything else, arms breakpoints
  /// for the samples that wait, and gives up on those that have waited too long.
  void poll(uint64_t now_ns, std::vector<Observation>& hits);
  void take_hit(const RawSample& hit);
  void give_up_all();

 private:
  struct Instruction {
    decode::Access access;
    uint64_t bias = 0;
    std::deque<RawSample> waiting;
    std::vector<RawSample> recent_hits;
    size_t reuses = 0;
    std::unique_ptr<perf::Breakpoint> breakpoint;
    uint32_t hits_due = 0;
    uint64_t armed_ns = 0;
  };

  void collect(Instruction& instruction, uint64_t now_ns, std::vector<Observation>& hits);
  void arm(Instruction& instruction, uint64_t now_ns);
  /// Hands back the oldest sample that waits.
  void settle(Instruction& instruction, const RawSample* hit);
  void give_up(Instruction& instruction);

  perf::Kernel& kernel_;
  Done done_;
  std::map<std::pair<uint64_t, uint64_t>, Instruction> instructions_;  ///< By pid and IP.
  size_t armed_ = 0;
};

}  // namespace memprof::record
