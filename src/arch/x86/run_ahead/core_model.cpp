#include "arch/x86/run_ahead/core_model.h"

#include <bit>
#include <utility>

#include "model/access_trace.h"

namespace memprof::arch::x86 {
namespace {

constexpr uint32_t kLoadCycles = 4;
constexpr uint32_t kMispredictionCycles = 15;
constexpr uint32_t kLockCycles = 18;
/// With four milestones, up to 256 instructions are in flight.
constexpr uint32_t kStepsPerMilestone = 64;
constexpr uint32_t kHistoryMask = 0x3ff;

template <class Visit>
void for_each_bit(uint32_t set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

}  // namespace

void CoreModel::begin_run() {
  steps_ = mispredictions_ = 0;
  entered_ = retired_ = next_branch_ = next_store_ = {};
  milestones_ = {};
  flags_ = {};
  general_ = {};
  vectors_ = {};
  stored_ = {};
}

CoreModel::Datum CoreModel::address_of(const Instruction& instruction) const {
  Datum address;
  if (instruction.memory.base != kNoRegister) address = general_[instruction.memory.base];
  if (instruction.memory.index != kNoRegister) address.needs(general_[instruction.memory.index]);
  return address;
}

void CoreModel::enter(const Instruction& instruction) {
  // A conditional branch shares the slot of the comparison before it.
  if (instruction.action != Action::kJumpIf) entered_ = entered_ + 1;
  if (++steps_ % kStepsPerMilestone == 0) {
    Time& oldest = milestones_[steps_ / kStepsPerMilestone % milestones_.size()];
    entered_.wait_for(std::exchange(oldest, retired_));
  }
  if (!instruction.is_locked) return;
  entered_.wait_for(retired_);
  entered_ = entered_ + kLockCycles * kCycle;
}

void CoreModel::run(const Instruction& instruction, const Interpreter& after, Marks marks,
                    bool misses) {
  enter(instruction);
  const bool pushes = instruction.action == Action::kPush;
  const bool pops = instruction.action == Action::kPop;
  const uint64_t top = after.general(kRsp).bits;

  Datum result = address_of(instruction);
  result.ready.wait_for(entered_);
  if (instruction.memory.loads || pops) {
    const uint64_t word = (pops ? top - 8 : after.address().bits) / 8;
    const Stored& earlier = stored_[word % stored_.size()];
    if (earlier.word == word) result.needs(earlier.datum);
    result = {result.ready + kLoadCycles * kCycle, result.marks | marks};
    if (misses) result.ready.missing += AccessTrace::kTrialMissCycles * kCycle;
  }
  for_each_bit(instruction.read_general, [&](int number) { result.needs(general_[number]); });
  if (instruction.reads_flags) result.needs(flags_);
  const auto read_vector = [&](Operand operand) {
    if (operand.kind == Operand::Kind::kVector) result.needs(vectors_[operand.number]);
  };
  if (instruction.reads_target) read_vector(instruction.target);
  if (instruction.reads_left) read_vector(instruction.left);
  if (instruction.action != Action::kVectorClear) read_vector(instruction.right);
  result.ready = result.ready + instruction.latency_cycles * kCycle;

  if (instruction.memory.stores || pushes) {
    const uint64_t word = (pushes ? top : after.address().bits) / 8;
    stored_[word % stored_.size()] = {word, result};
    entered_.wait_for(next_store_);
    next_store_ = entered_ + kCycle;
  }
  // Cores track the stack pointer's moves as they decode, so nothing waits for it.
  for_each_bit(instruction.written_general & ~(1U << kRsp),
               [&](int number) { general_[number] = result; });
  for_each_bit(instruction.written_vectors, [&](int number) { vectors_[number] = result; });
  if (instruction.written_flags != 0) flags_ = result;
  retired_.wait_for(result.ready);
  if (instruction.branches()) branch(instruction, after.ip(), result.ready);
}

void CoreModel::branch(const Instruction& instruction, uint64_t next_ip, Time resolved) {
  if (!predicts(instruction, next_ip)) {
    ++mispredictions_;
    entered_ = resolved + kMispredictionCycles * kCycle;
  } else if (next_ip != instruction.end()) {
    entered_.wait_for(next_branch_);
    next_branch_ = entered_ + kCycle;
  }
}

// The real predictor has seen the whole run and this one only glimpses, so a branch that is new to
// an entry gets the benefit of the doubt.
bool CoreModel::predicts(const Instruction& instruction, uint64_t next_ip) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  constexpr uint8_t kStronglyNotTaken = 1;
  constexpr uint8_t kStronglyTaken = 4;
  const bool is_conditional = instruction.action == Action::kJumpIf;
  if (instruction.action == Action::kReturn ||
      (!is_conditional && instruction.target.kind == Operand::Kind::kImmediate)) {
    return true;
  }
  uint8_t& entry = predictions_[((instruction.ip * kOdd >> 40) ^ history_) % predictions_.size()];
  const uint8_t old = entry;
  if (!is_conditional) {
    // An indirect branch is expected to go where it last went.
    entry = static_cast<uint8_t>(next_ip * kOdd >> 57 | 0x80);
    history_ = (history_ << 2 ^ entry) & kHistoryMask;
    return old == entry || old <= kStronglyTaken;
  }
  const bool taken = next_ip != instruction.end();
  history_ = (history_ << 1 | (taken ? 1 : 0)) & kHistoryMask;
  if (old == 0 || old > kStronglyTaken) {
    entry = taken ? kStronglyTaken : kStronglyNotTaken;
    return true;
  }
  entry = static_cast<uint8_t>(
      std::clamp<int>(old + (taken ? 1 : -1), kStronglyNotTaken, kStronglyTaken));
  return taken == (old >= kStronglyTaken - 1);
}

}  // namespace memprof::arch::x86
