#pragma once

// How long the instructions of a run would take if every access hit the first-level cache.
//
// It is a plain out-of-order core. Instructions enter in order, four a cycle; each starts when its
// inputs are ready; and they retire in order. One taken branch and one store can go in a cycle, and
// a mispredicted branch holds up all that follows it. The figures are round ones that suit recent
// Intel and AMD cores to within a few tens of percent.
//
// It keeps a second clock, by which the loads that the caller calls misses are slow. The difference
// between the two tells how well the loop hides a miss behind its other work.
//
// Values carry marks along the same paths, so a caller that marks what a load read can tell when
// that comes back as part of an address.

#include <algorithm>
#include <array>
#include <cstdint>

#include "arch/x86/run_ahead/interpreter.h"

namespace memprof::arch::x86 {

class CoreModel {
 public:
  /// A set of up to 64 marks, whose meaning is the caller's.
  using Marks = uint64_t;

  /// Forgets all but what the branch predictor has learnt.
  void begin_run();

  /// The marks on the address of an instruction that has not yet been given to `run`.
  Marks address_marks(const Instruction& instruction) const {
    return address_of(instruction).marks;
  }
  /// Accounts for the step that the interpreter has just taken. What it loaded gains `marks`.
  void run(const Instruction& instruction, const Interpreter& after, Marks marks, bool misses);

  // Since the run began.
  uint32_t cycles() const { return retired_.hitting / kCycle; }
  /// What they would take beyond that, if each miss took AccessTrace::kTrialMissCycles more.
  uint32_t stall_cycles() const { return (retired_.missing - retired_.hitting) / kCycle; }
  uint32_t mispredictions() const { return mispredictions_; }

 private:
  /// Times are in slots, of which an instruction needs one to enter.
  static constexpr uint32_t kCycle = 4;

  /// A moment on both clocks.
  struct Time {
    uint32_t hitting = 0;
    uint32_t missing = 0;

    Time operator+(uint32_t slots) const { return {hitting + slots, missing + slots}; }
    void wait_for(Time other) {
      hitting = std::max(hitting, other.hitting);
      missing = std::max(missing, other.missing);
    }
  };
  struct Datum {
    Time ready;
    Marks marks = 0;

    void needs(const Datum& input) {
      ready.wait_for(input.ready);
      marks |= input.marks;
    }
  };
  /// A recent store, which a load of the same word waits for.
  struct Stored {
    uint64_t word = 0;
    Datum datum;
  };

  Datum address_of(const Instruction& instruction) const;
  void enter(const Instruction& instruction);
  void branch(const Instruction& instruction, uint64_t next_ip, Time resolved);
  bool predicts(const Instruction& instruction, uint64_t next_ip);

  uint32_t steps_ = 0;
  Time entered_;  ///< When the latest instruction did.
  Time retired_;
  Time next_branch_;  ///< The earliest that the next taken branch can go.
  Time next_store_;
  uint32_t mispredictions_ = 0;
  uint32_t history_ = 0;                 ///< Of the latest branches.
  std::array<Time, 4> milestones_ = {};  ///< When the last few groups of instructions retired.
  Datum flags_;
  std::array<Datum, 16> general_;
  std::array<Datum, 32> vectors_;
  std::array<Stored, 64> stored_;
  std::array<uint8_t, 8192> predictions_ = {};  ///< 0 until a branch has used the entry.
};

}  // namespace memprof::arch::x86
