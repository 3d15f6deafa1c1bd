#include "agent/probe/tracer.h"

#include <algorithm>
#include <limits>

#include "arch/host.h"

namespace memprof::agent::sampling {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
constexpr unsigned kMarks = std::numeric_limits<arch::CoreModel::Marks>::digits;
/// The other marks are kept for loads that turn out to repeat.
constexpr unsigned kMarksForFirstExecutions = 24;

}  // namespace

void Tracer::begin_run() {
  if (++run_ == 0) {
    touched_ = {};
    run_ = 1;
  }
  lines_ = 0;
  steps_ = 0;
  marks_given_ = 0;
  chasing_ = 0;
  count_ = 0;
  core_.begin_run();
}

size_t Tracer::find(uint64_t ip) {
  for (size_t slot = ip * kGoldenRatio >> 40;; ++slot) {
    slot %= index_.size();
    const size_t place = index_[slot];
    if (place < count_ && states_[place].slot == slot) {
      if (traces_[place].ip == ip) return place;
      continue;
    }
    if (count_ == kCapacity) return kCapacity;
    index_[slot] = static_cast<uint16_t>(count_);
    states_[count_] = {.at_first = totals(), .slot = static_cast<uint16_t>(slot)};
    traces_[count_] = {.ip = ip};
    return count_++;
  }
}

bool Tracer::is_new(uint64_t address) {
  constexpr size_t kTries = 8;
  constexpr size_t kNextTry = 67;
  // Neighbouring lines get neighbouring entries, so that compact data keeps this table compact.
  const uint64_t line = address / arch::line_bytes();
  const size_t first = line + (line / 16 * kGoldenRatio >> 40);
  const auto tag = static_cast<uint32_t>(uint64_t{run_} << 16 | line * kGoldenRatio >> 48);
  for (size_t attempt = 0;; ++attempt) {
    uint32_t& entry = touched_[(first + attempt * kNextTry) % touched_.size()];
    if (entry == tag) return false;
    if (entry >> 16 == run_ && attempt < kTries) continue;
    entry = tag;
    return true;
  }
}

Tracer::Totals Tracer::totals() const {
  return {steps_, core_.cycles(), core_.stall_cycles(),
          static_cast<uint16_t>(core_.mispredictions()), lines_};
}

void Tracer::count_repeat(wire::TracedAccess& trace, State& state, uint64_t address) const {
  // The commonest move, by Boyer and Moore's majority vote.
  const auto move = static_cast<int64_t>(address - trace.addr);
  if (state.lead == 0 && move != trace.stride) {
    trace.stride = move;
    trace.strided = 0;
  }
  if (move == trace.stride) {
    ++trace.strided;
    ++state.lead;
  } else {
    --state.lead;
  }
  const Totals now = totals();
  trace.steps = static_cast<uint16_t>(now.steps - state.at_first.steps);
  trace.core_cycles = now.cycles - state.at_first.cycles;
  trace.stall_cycles =
      std::max(now.stall_cycles, state.at_first.stall_cycles) - state.at_first.stall_cycles;
  trace.mispredictions = static_cast<uint16_t>(now.mispredictions - state.at_first.mispredictions);
  trace.loop_lines = static_cast<uint16_t>(now.lines - state.at_first.lines);
}

void Tracer::follow(const arch::Step& step, const arch::Interpreter& interpreter) {
  if (steps_ == UINT16_MAX) return;  // The counts that are sent would overflow.
  ++steps_;
  Marks mark = 0;
  bool misses = false;
  if (step.uses_address() && interpreter.address().known) {
    const uint64_t address = interpreter.address().bits;
    const bool new_line = is_new(address);
    if (const size_t place = find(step.ip); place != kCapacity) {
      wire::TracedAccess& trace = traces_[place];
      State& state = states_[place];
      const bool repeats = trace.executions++ != 0;
      if (repeats) count_repeat(trace, state, address);
      const Marks causes = core_.address_marks(step);
      chasing_ |= causes & state.mark;
      if (repeats && (causes & chasing_) != 0) ++trace.hops;
      if (new_line) ++trace.new_lines;
      const bool moves_on = new_line || (repeats && (address ^ trace.addr) >= arch::line_bytes());
      // A prefetcher has the lines that lie next to the last one.
      const uint64_t moved = std::max(address, trace.addr) - std::min(address, trace.addr);
      misses = new_line && moved > 2 * arch::line_bytes();
      trace.addr = address;
      // Marks are few, so they go only to loads that move from line to line.
      if (state.mark == 0 && moves_on && step.memory.loads &&
          marks_given_ < (repeats ? kMarks : kMarksForFirstExecutions)) {
        state.mark = Marks{1} << marks_given_++;
      }
      mark = state.mark;
    }
    if (new_line) ++lines_;
  }
  core_.run(step, interpreter, mark, misses);
}

}  // namespace memprof::agent::sampling
