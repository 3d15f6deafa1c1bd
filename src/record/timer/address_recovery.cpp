#include "record/timer/address_recovery.h"

#include <algorithm>

#include "arch/host.h"
#include "base/clock.h"

namespace memprof::record {
namespace {

// Of x86-64's four debug registers, one is left for the search for sharers.
constexpr size_t kMostBreakpoints = 3;
// Arming and each hit interrupt the program, so a hot instruction is served in rounds.
constexpr uint32_t kHitsPerRound = 16;
constexpr uint64_t kRoundNs = 12 * kMillisecondNs;
constexpr uint64_t kRoundTimeoutNs = 15 * kMillisecondNs;
constexpr uint64_t kLongestWaitNs = 150 * kMillisecondNs;
/// What is known of an instruction is kept for this long after its last round.
constexpr uint64_t kInstructionLifetimeNs = kSecondNs;
/// A register may point into the accessed object by chance, so it must do so at this many hits.
constexpr uint32_t kLeastAnchorTrials = 4;

uint32_t pid_of(const Sample& sample) {
  return static_cast<uint32_t>(sample.pid);
}

}  // namespace

uint64_t AddressRecovery::Instruction::pointer(size_t anchor, const Registers& registers) const {
  return anchor == kBase ? access.base->evaluate(registers, bias)
                         : arch::without_tag(registers.general[anchor]);
}

AddressRecovery::Anchors AddressRecovery::Instruction::trusted_anchors() const {
  if (anchors[kBase]) return Anchors().set(kBase);
  return anchor_trials >= kLeastAnchorTrials ? anchors : Anchors();
}

AddressRecovery::Instruction& AddressRecovery::instruction_of(const Sample& sample,
                                                              const arch::Access& access,
                                                              uint64_t bias) {
  const auto code = processes_.in_module(pid_of(sample), sample.ip);
  const auto [entry, added] = instructions_.try_emplace({sample.pid, sample.ip});
  Instruction& instruction = entry->second;
  if (!added && instruction.code == code) return instruction;
  for (Waiting& waiting : instruction.waiting) pass_on(waiting);
  instruction = {.access = access, .bias = bias, .code = code};
  if (access.thread_relative) return instruction;
  // A register of the address itself was overwritten, or is part of the base.
  for (size_t i = 0; i < kBase; ++i) instruction.anchors[i] = access.before->weights[i] == 0;
  instruction.anchors[kBase] = access.base.has_value();
  return instruction;
}

void AddressRecovery::add(RawSample raw, const arch::Access& access, uint64_t bias) {
  Instruction& instruction = instruction_of(raw.sample, access, bias);
  Waiting waiting = {.best = raw.sample};
  waiting.raw = std::move(raw);
  if (access.thread_relative) attribution_.place_thread_local(waiting.best, std::nullopt, 0);
  place_by_anchors(instruction, waiting);
  place_by_earlier_hit(instruction, waiting);
  instruction.waiting.push_back(std::move(waiting));
}

void AddressRecovery::place_by_anchors(const Instruction& instruction, Waiting& waiting) {
  const RawSample& raw = waiting.raw;
  const Anchors anchors = instruction.trusted_anchors();
  std::optional<Extent> object;
  uint64_t address = 0;
  for (size_t i = 0; i < anchors.size(); ++i) {
    if (!anchors[i]) continue;
    address = instruction.pointer(i, *raw.registers);
    if (!object) object = attribution_.extent_at(pid_of(raw.sample), address);
    // A base is known to point at the data. Registers must agree on one object.
    if (i != kBase && !(object && object->contains(address))) return;
  }
  if (processes_.discover(pid_of(raw.sample), address, raw.sample.time_ns) == nullptr ||
      !attribution_.held_since(pid_of(raw.sample), object, raw.sample.time_ns)) {
    return;
  }
  waiting.object = object;
  waiting.best = attribution_.placed(raw, instruction.access, address);
  waiting.best.flags |= kInferred | kBaseOnly;
}

void AddressRecovery::place_by_earlier_hit(Instruction& instruction, Waiting& waiting) {
  for (size_t tries = 0; tries < instruction.recent.size(); ++tries) {
    const Execution& earlier = instruction.recent[instruction.reuses++ % instruction.recent.size()];
    if (!is_compatible(instruction, waiting, earlier)) continue;
    const bool remains = waiting.object || instruction.access.thread_relative ||
                         attribution_.extent_at(earlier.hit.pid, earlier.address) == earlier.object;
    adopt(instruction, waiting, earlier, remains);
    return;
  }
}

void AddressRecovery::take(const BreakpointHit& hit) {
  const auto found = instructions_.find({hit.pid, hit.ip});
  if (found == instructions_.end()) return;
  Instruction& instruction = found->second;
  if (instruction.code != processes_.in_module(hit.pid, hit.ip)) return;

  Execution execution = {hit,
                         instruction.access.before->evaluate(*hit.registers, instruction.bias)};
  if (!instruction.access.thread_relative) {
    processes_.discover(hit.pid, execution.address, hit.time_ns);
    execution.object = attribution_.extent_at(hit.pid, execution.address);
  }
  if (execution.object) {
    ++instruction.anchor_trials;
    for (size_t i = 0; i < instruction.anchors.size(); ++i) {
      if (!instruction.anchors[i]) continue;
      instruction.anchors[i] = execution.object->contains(instruction.pointer(i, *hit.registers));
    }
  }

  if (!execution.object || instruction.anchors.none() || instruction.trusted_anchors().any()) {
    serve(instruction, execution);
  } else {
    // The anchors are still on trial, so the samples wait on. But this may be the last hit.
    for (Waiting& waiting : instruction.waiting) {
      if (is_compatible(instruction, waiting, execution))
        adopt(instruction, waiting, execution, true);
    }
  }
  if (instruction.recent.size() == kHitsPerRound) instruction.recent.pop_front();
  instruction.recent.push_back(std::move(execution));
}

void AddressRecovery::serve(Instruction& instruction, const Execution& execution) {
  size_t served = 0;
  for (auto waiting = instruction.waiting.begin();
       waiting != instruction.waiting.end() && served < instruction.samples_per_hit;) {
    if (waiting->raw.sample.tid != execution.hit.tid) {
      ++waiting;
      continue;
    }
    if (!waiting->object && !instruction.access.base) place_by_anchors(instruction, *waiting);
    if (is_compatible(instruction, *waiting, execution)) {
      adopt(instruction, *waiting, execution, true);
    }
    pass_on(*waiting);
    waiting = instruction.waiting.erase(waiting);
    ++served;
  }
}

bool AddressRecovery::is_compatible(const Instruction& instruction, const Waiting& waiting,
                                    const Execution& execution) {
  // Another thread's address would make the two seem to share memory.
  if (execution.hit.tid != waiting.raw.sample.tid) return false;
  const Registers& own = *waiting.raw.registers;
  if (instruction.access.base) {
    return instruction.pointer(kBase, own) == instruction.pointer(kBase, *execution.hit.registers);
  }
  if (waiting.object) return execution.object && execution.object->start == waiting.object->start;
  for (size_t i = 0; i < kBase; ++i) {
    if (!instruction.anchors[i] || instruction.anchor_trials == 0) continue;
    if (!execution.object || !execution.object->contains(instruction.pointer(i, own))) return false;
  }
  return true;
}

void AddressRecovery::adopt(const Instruction& instruction, Waiting& waiting,
                            const Execution& execution, bool object_remains) {
  const Sample& sample = waiting.raw.sample;
  Sample& best = waiting.best;
  if (waiting.object && waiting.object->contains(execution.address)) {
    if (best.block_serial != 0) best.block_offset += execution.address - best.addr;
    best.addr = execution.address;
    best.flags &= ~kBaseOnly;
    return;
  }
  const uint64_t earlier_ns = std::min(sample.time_ns, execution.hit.time_ns);
  // A sample's anchors point elsewhere only if hits have since shown that they are none.
  if (waiting.object && instruction.trusted_anchors().any()) return;
  if (instruction.access.thread_relative ||
      (object_remains && attribution_.held_since(pid_of(sample), execution.object, earlier_ns))) {
    best = attribution_.placed(waiting.raw, instruction.access, execution.address);
    best.flags |= kInferred;
    return;
  }
  if (instruction.access.base) return;
  best = sample;
  // Any other mapping may have come with the block.
  const spaces::Region* region = processes_.find(pid_of(sample), execution.address);
  if (region == nullptr || region->kind != spaces::Region::Kind::kHeap) return;
  best.addr = execution.address;
  best.flags |= kHasAddress | kInferred | kBaseOnly;
}

void AddressRecovery::pass_on(Waiting& waiting) {
  waiting.raw.sample = waiting.best;
  output_(waiting.raw);
}

void AddressRecovery::expire(uint64_t time_ns) {
  for (auto& [place, instruction] : instructions_) {
    std::deque<Waiting>& waiting = instruction.waiting;
    for (; !waiting.empty() && waiting.front().raw.sample.time_ns + kLongestWaitNs < time_ns;
         waiting.pop_front()) {
      pass_on(waiting.front());
    }
  }
}

void AddressRecovery::collect(uint64_t now_ns, std::vector<Observation>& hits) {
  for (auto& [place, instruction] : instructions_) {
    if (!instruction.breakpoint) continue;
    std::vector<RawSample> fresh;
    instruction.breakpoint->drain(fresh);
    for (RawSample& raw : fresh) {
      instruction.hits_due -= std::min(instruction.hits_due, 1U);
      if (!raw.registers) continue;
      hits.emplace_back(BreakpointHit{raw.sample.time_ns, pid_of(raw.sample),
                                      static_cast<uint32_t>(raw.sample.tid), raw.sample.ip,
                                      std::move(raw.registers)});
    }
    if (instruction.hits_due == 0 || now_ns >= instruction.armed_ns + kRoundTimeoutNs) {
      instruction.breakpoint.reset();
    }
  }
}

void AddressRecovery::arm(uint64_t now_ns) {
  std::vector<Instruction*> due;
  size_t armed = 0;
  for (auto entry = instructions_.begin(); entry != instructions_.end();) {
    Instruction& instruction = entry->second;
    armed += instruction.breakpoint ? 1 : 0;
    const bool idle = !instruction.breakpoint && instruction.armed_ns + kRoundNs < now_ns;
    if (idle && !instruction.waiting.empty()) due.push_back(&instruction);
    const bool stale = idle && instruction.waiting.empty() &&
                       instruction.armed_ns + kInstructionLifetimeNs < now_ns;
    entry = stale ? instructions_.erase(entry) : std::next(entry);
  }
  // Those with the most samples first; among equals, those that have not had a turn.
  std::ranges::sort(due, {}, [](const Instruction* instruction) {
    return std::pair(SIZE_MAX - instruction->waiting.size(), instruction->armed_ns);
  });
  for (Instruction* instruction : due) {
    if (armed == kMostBreakpoints) break;
    begin_round(*instruction, now_ns);
    armed += instruction->breakpoint ? 1 : 0;
  }
}

void AddressRecovery::begin_round(Instruction& instruction, uint64_t now_ns) {
  const Sample& latest = instruction.waiting.back().raw.sample;
  const auto samples = static_cast<uint32_t>(std::ranges::count(
      instruction.waiting, latest.tid, [](const Waiting& one) { return one.raw.sample.tid; }));
  const uint32_t trials =
      instruction.recent.size() < kLeastAnchorTrials ? kLeastAnchorTrials - 1 : 0;
  instruction.hits_due = trials + std::min(samples, kHitsPerRound);
  instruction.samples_per_hit = (samples + kHitsPerRound - 1) / kHitsPerRound;
  instruction.armed_ns = now_ns;
  instruction.breakpoint =
      perf::Breakpoint::arm(kernel_, static_cast<pid_t>(latest.tid),
                            perf::Breakpoint::Kind::kExecute, latest.ip, instruction.hits_due);
}

}  // namespace memprof::record
