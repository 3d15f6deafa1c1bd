#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "agent/wire/messages.h"
#include "arch/run_ahead.h"

namespace memprof::agent::sampling {

/// Watches a run of the interpreter, and counts for each load, store and prefetch what an
/// AccessTrace holds: how its address moves, and how much work lies between its executions.
/// It reads no clock, so its counts are the same on a busy machine as on an idle one.
class Tracer {
 public:
  /// Instructions beyond this many are not traced.
  static constexpr size_t kCapacity = 2 * wire::kMaxTracedAccesses;

  void begin_run();
  /// Takes the step that the interpreter has just made.
  void follow(const arch::Step& step, const arch::Interpreter& interpreter);

  /// Ends the run. The result is valid until the next begins.
  std::span<const wire::TracedAccess> take_traces() {
    return {traces_.data(), std::exchange(count_, 0)};
  }

 private:
  using Marks = arch::CoreModel::Marks;

  /// The run's totals at one moment.
  struct Totals {
    uint32_t steps = 0;
    uint32_t cycles = 0;
    uint32_t stall_cycles = 0;
    uint16_t mispredictions = 0;
    uint16_t lines = 0;
  };
  /// What a trace needs besides what is sent.
  struct State {
    Totals at_first;
    uint16_t slot = 0;  ///< In `index_`.
    uint16_t lead = 0;  ///< Of the stride over other moves.
    Marks mark = 0;     ///< On the values that it loads.
  };

  /// The place of the instruction's trace, or kCapacity if there is no room.
  size_t find(uint64_t ip);
  /// Notes the line as touched, and says whether it was not before.
  bool is_new(uint64_t address);
  void count_repeat(wire::TracedAccess& trace, State& state, uint64_t address) const;
  Totals totals() const;

  uint16_t run_ = 0;
  uint16_t lines_ = 0;
  uint32_t steps_ = 0;
  unsigned marks_given_ = 0;
  Marks chasing_ = 0;  ///< Those of the loads whose addresses have depended on their own values.
  size_t count_ = 0;
  arch::CoreModel core_;
  // No table is cleared between runs, since that would push the program's data out of the cache.
  std::array<uint16_t, 2048> index_ = {};    ///< An entry counts if its State points back at it.
  std::array<uint32_t, 4096> touched_ = {};  ///< The run's number, above a hash of the line.
  std::array<State, kCapacity> states_;
  std::array<wire::TracedAccess, kCapacity> traces_;
};

}  // namespace memprof::agent::sampling
