#include "record/heap/heaps.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/clock.h"

namespace memprof::record {

void Heaps::add(HeapNews& news) {
  if (news.damaged) history_.give_up();
  clock_.insert(clock_.end(), news.clock.begin(), news.clock.end());
  for (HeapRun& run : news.runs) history_.add(std::move(run));
  news = {};
}

void Heaps::replay(uint64_t time_ns) {
  // No sample is kept waiting, or arrives late, by nearly this long.
  constexpr uint64_t kRememberedNs = 2 * kSecondNs;
  history_.advance(ticks_at(time_ns));
  if (history_.last_serial() == milestones_.back().serial) return;
  milestones_.push_back({time_ns, history_.last_serial()});
  while (time_ns - milestones_[1].time_ns > kRememberedNs) milestones_.pop_front();
}

uint64_t Heaps::ticks_at(uint64_t time_ns) {
  while (clock_.size() > 1 && clock_[1].ns <= time_ns) clock_.pop_front();
  const ClockReading& from = clock_[0];
  if (clock_.size() == 1 || time_ns <= from.ns) return from.ticks;
  const ClockReading& to = clock_[1];
  const double part = static_cast<double>(time_ns - from.ns) / static_cast<double>(to.ns - from.ns);
  return from.ticks + static_cast<uint64_t>(part * static_cast<double>(to.ticks - from.ticks));
}

bool Heaps::was_allocated_by(uint64_t serial, uint64_t time_ns) const {
  if (time_ns >= milestones_.back().time_ns) return true;
  const auto later = std::ranges::upper_bound(milestones_, time_ns, {}, &Milestone::time_ns);
  return later != milestones_.begin() && serial <= later[-1].serial;
}

std::optional<Block> Heaps::block_at(uint32_t pid, uint64_t address, uint64_t since_ns) {
  const std::optional<Block> block = history_.block_at(pid, address);
  return block && was_allocated_by(block->serial, since_ns) ? block : std::nullopt;
}

uint64_t Heaps::thread_pointer(uint32_t pid, uint32_t tid) const {
  const ProcessHeap* heap = history_.find(pid);
  return heap == nullptr ? 0 : heap->thread_pointer(tid);
}

bool Heaps::paused(uint32_t pid) const {
  const ProcessHeap* heap = history_.find(pid);
  return heap != nullptr && heap->paused;
}

void Heaps::describe(Run& run) const {
  run.unfollowed_blocks = history_.unfollowed_blocks();
  if (history_.has_given_up()) {
    run.notes.emplace_back(
        "the program overwrote the agent's memory, so heap blocks have no names from then on");
  }
  if (origins().size() >= wire::kMaxOrigins) {
    run.notes.push_back(fmt::format("blocks from call stacks beyond the first {} have no names",
                                    wire::kMaxOrigins));
  }
}

}  // namespace memprof::record
