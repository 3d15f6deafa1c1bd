#include "record/timer/address_recovery.h"

#include <algorithm>

#include "base/clock.h"

namespace memprof::record {
namespace {

// A thread has four debug registers, and one is left for the search for sharers.
constexpr size_t kMostBreakpoints = 3;
// Arming and each hit interrupt the program, so a hot instruction is served in rounds.
constexpr uint32_t kHitsPerRound = 16;
constexpr uint64_t kRoundNs = 12 * kMillisecondNs;
constexpr uint64_t kRoundTimeoutNs = 15 * kMillisecondNs;
constexpr uint64_t kLongestWaitNs = 150 * kMillisecondNs;
constexpr uint64_t kHitLifetimeNs = kSecondNs;

}  // namespace

void AddressRecovery::add(RawSample raw, const decode::Access& access, uint64_t bias) {
  Instruction& instruction = instructions_[{raw.sample.pid, raw.sample.ip}];
  instruction.access = access;
  instruction.bias = bias;
  instruction.waiting.push_back(std::move(raw));
}

void AddressRecovery::poll(uint64_t now_ns, std::vector<Observation>& hits) {
  std::vector<Instruction*> due;
  for (auto entry = instructions_.begin(); entry != instructions_.end();) {
    Instruction& instruction = entry->second;
    if (instruction.breakpoint) collect(instruction, now_ns, hits);
    while (!instruction.waiting.empty() &&
           instruction.waiting.front().sample.time_ns + kLongestWaitNs < now_ns) {
      give_up(instruction);
    }
    const bool idle = !instruction.breakpoint && instruction.armed_ns + kRoundNs < now_ns;
    if (idle && !instruction.waiting.empty()) due.push_back(&instruction);
    const bool stale =
        idle && instruction.waiting.empty() && instruction.armed_ns + kHitLifetimeNs < now_ns;
    entry = stale ? instructions_.erase(entry) : std::next(entry);
  }
  // Those with the most samples first; among equals, those that have not had a turn.
  std::ranges::sort(due, {}, [](const Instruction* instruction) {
    return std::pair(SIZE_MAX - instruction->waiting.size(), instruction->armed_ns);
  });
  for (Instruction* instruction : due) {
    if (armed_ < kMostBreakpoints) arm(*instruction, now_ns);
  }
}

void AddressRecovery::collect(Instruction& instruction, uint64_t now_ns,
                              std::vector<Observation>& hits) {
  std::vector<RawSample> fresh;
  instruction.breakpoint->drain(fresh);
  for (RawSample& hit : fresh) {
    instruction.hits_due -= std::min(instruction.hits_due, 1U);
    hit.sample.event = kRecoveryHit;
    hits.emplace_back(std::move(hit));
  }
  if (instruction.hits_due != 0 && now_ns < instruction.armed_ns + kRoundTimeoutNs) return;
  instruction.breakpoint.reset();
  --armed_;
}

void AddressRecovery::arm(Instruction& instruction, uint64_t now_ns) {
  const Sample& latest = instruction.waiting.back().sample;
  instruction.hits_due = std::min(kHitsPerRound, static_cast<uint32_t>(instruction.waiting.size()));
  instruction.armed_ns = now_ns;
  instruction.breakpoint =
      perf::Breakpoint::arm(kernel_, static_cast<pid_t>(latest.tid),
                            perf::Breakpoint::Kind::kExecute, latest.ip, instruction.hits_due);
  if (instruction.breakpoint) ++armed_;
}

void AddressRecovery::take_hit(const RawSample& hit) {
  const auto found = instructions_.find({hit.sample.pid, hit.sample.ip});
  if (found == instructions_.end() || !hit.registers) return;
  Instruction& instruction = found->second;
  if (instruction.recent_hits.size() == kHitsPerRound) {
    instruction.recent_hits.erase(instruction.recent_hits.begin());
  }
  instruction.recent_hits.push_back(hit);

  // Another thread's address would make the two seem to share memory.
  const auto own = std::ranges::find(instruction.waiting, hit.sample.tid,
                                     [](const RawSample& raw) { return raw.sample.tid; });
  if (own == instruction.waiting.end()) return;
  std::rotate(instruction.waiting.begin(), own, own + 1);
  instruction.waiting.front().sample.time_ns = hit.sample.time_ns;
  settle(instruction, &hit);
}

void AddressRecovery::settle(Instruction& instruction, const RawSample* hit) {
  RawSample raw = std::move(instruction.waiting.front());
  instruction.waiting.pop_front();
  const decode::Access& access = instruction.access;
  std::optional<uint64_t> address;
  // Where the sample's own base survived, a hit with another base was in another object.
  if (hit != nullptr &&
      (!access.base || access.base->evaluate(*hit->registers, instruction.bias) ==
                           access.base->evaluate(*raw.registers, instruction.bias))) {
    address = access.before->evaluate(*hit->registers, instruction.bias);
  }
  done_(raw, access, address);
}

void AddressRecovery::give_up(Instruction& instruction) {
  const std::vector<RawSample>& hits = instruction.recent_hits;
  const uint64_t tid = instruction.waiting.front().sample.tid;
  const RawSample* own = nullptr;
  for (size_t tries = 0; tries < hits.size() && own == nullptr; ++tries) {
    const RawSample& hit = hits[instruction.reuses++ % hits.size()];
    if (hit.sample.tid == tid) own = &hit;
  }
  settle(instruction, own);
}

void AddressRecovery::give_up_all() {
  for (auto& [key, instruction] : instructions_) {
    while (!instruction.waiting.empty()) give_up(instruction);
  }
  instructions_.clear();
  armed_ = 0;
}

}  // namespace memprof::record
