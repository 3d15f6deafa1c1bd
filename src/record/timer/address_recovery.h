#pragma once

// A load such as `mov rax,[rax+rdx]` destroys its own address. Its samples wait here while an
// execute breakpoint catches the registers before later executions of the same instruction.
//
//     sample            free, malloc         hit
//     --|-------------------|-----------------|--> time
//       block A at 0x1000   block B at 0x1000
//
// A hit is another execution, some milliseconds away, and the heap may have changed in between. A
// sample keeps its own time, and gets a name only from one of two kinds of evidence:
//
//   - Its own registers. An "anchor" is a register, or the surviving base of the address, that has
//     pointed into the accessed object at every hit of this instruction. The object at the anchor
//     is looked up at the sample's own moment. A hit can then only add the place within it.
//   - Without an anchor, a hit on an object that existed both at the hit and at the sample.
//
// If the hit's block is too young for that, the sample gets at most "[heap]". It is not
// given a second hit instead, which would favour long-lived blocks.

#include <bitset>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "arch/access.h"
#include "perf/live/breakpoint.h"
#include "record/attribution/attribution.h"

namespace memprof::record {

class AddressRecovery {
 public:
  /// Gets each sample back, complete.
  using Output = std::function<void(const RawSample&)>;

  AddressRecovery(perf::Kernel& kernel, LiveProcesses& processes, Attribution& attribution,
                  Output output)
      : kernel_(kernel),
        processes_(processes),
        attribution_(attribution),
        output_(std::move(output)) {}

  /// Takes a sample at its own moment. It has its registers, the IP of the access and no address.
  /// The access has a `before`.
  void add(RawSample raw, const arch::Access& access, uint64_t bias);
  /// Takes a hit at its own moment.
  void take(const BreakpointHit& hit);
  /// Passes on the samples that have waited too long by that moment.
  void expire(uint64_t time_ns);

  // These two act in the present, `now_ns`, which the stream has not reached yet.
  /// Appends the new hits, and disarms the breakpoints whose round is over.
  void collect(uint64_t now_ns, std::vector<Observation>& hits);
  /// Arms breakpoints for the samples that wait.
  void arm(uint64_t now_ns);

 private:
  static constexpr size_t kBase = std::tuple_size_v<decltype(Registers::general)>;
  /// A bit for each general register, and kBase for Access::base.
  using Anchors = std::bitset<kBase + 1>;

  /// What a hit showed.
  struct Execution {
    BreakpointHit hit;
    uint64_t address = 0;
    std::optional<Extent> object;
  };
  struct Waiting {
    RawSample raw;
    Sample best;                   ///< What it becomes unless a hit improves on it.
    std::optional<Extent> object;  ///< At its anchors, at its own moment.
  };
  struct Instruction {
    arch::Access access;
    uint64_t bias = 0;
    std::optional<naming::ModuleAddress> code;  ///< Other code may come to have the same IP.
    Anchors anchors;                            ///< Those that no hit has ruled out.
    uint32_t anchor_trials = 0;
    std::deque<Waiting> waiting;
    std::deque<Execution> recent;
    size_t reuses = 0;

    std::unique_ptr<perf::Breakpoint> breakpoint;
    uint32_t hits_due = 0;
    size_t samples_per_hit = 1;
    uint64_t armed_ns = 0;

    uint64_t pointer(size_t anchor, const Registers& registers) const;
    Anchors trusted_anchors() const;
  };

  Instruction& instruction_of(const Sample& sample, const arch::Access& access, uint64_t bias);
  /// Passes on the next few samples of the execution's thread.
  void serve(Instruction& instruction, const Execution& execution);
  void place_by_anchors(const Instruction& instruction, Waiting& waiting);
  void place_by_earlier_hit(Instruction& instruction, Waiting& waiting);
  /// Whether the sample's own registers allow that it touched the same object.
  static bool is_compatible(const Instruction& instruction, const Waiting& waiting,
                            const Execution& execution);
  /// `object_remains` is whether the execution's object is still at its address.
  void adopt(const Instruction& instruction, Waiting& waiting, const Execution& execution,
             bool object_remains);
  void pass_on(Waiting& waiting);
  void begin_round(Instruction& instruction, uint64_t now_ns);

  perf::Kernel& kernel_;
  LiveProcesses& processes_;
  Attribution& attribution_;
  Output output_;
  std::map<std::pair<uint64_t, uint64_t>, Instruction> instructions_;  ///< By pid and IP.
};

}  // namespace memprof::record
