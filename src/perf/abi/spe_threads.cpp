#include "perf/abi/spe_threads.h"

#include <algorithm>
#include <array>

#include "base/cursor.h"

namespace memprof::perf {

void SpeThreads::notice(std::string_view record, const Trailer& trailer) {
  const perf_event_header header = header_of(record);
  Cursor body(record.substr(sizeof header));
  if (header.type == PERF_RECORD_FORK) {
    const auto [pid, parent_pid, tid] = body.read<std::array<uint32_t, 3>>();
    introduce(pid, tid, trailer.time_ns);
  } else if (header.type == PERF_RECORD_COMM) {
    const auto [pid, tid] = body.read<std::array<uint32_t, 2>>();
    introduce(pid, tid, trailer.time_ns);
  }
  // The records that perf makes up have no time, and a thread that has exited has no number.
  if (trailer.time_ns == 0 || trailer.tid == kKernelPid) return;
  introduce(trailer.pid, trailer.tid, trailer.time_ns);
  if (trailer.cpu == kUnknownCpu) return;
  using enum Sighting::Kind;
  Sighting::Kind kind = header.type == PERF_RECORD_LOST ? kAfterLoss : kRuns;
  if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
    kind = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0 ? kLeaves : kArrives;
  }
  by_cpu_[trailer.cpu].push_back({trailer.time_ns, trailer.pid, trailer.tid, kind});
  ++size_;
}

void SpeThreads::introduce(uint32_t pid, uint32_t tid, uint64_t time_ns) {
  if (process_of(tid, time_ns) == pid) return;
  processes_[{tid, time_ns}] = pid;
  ++size_;
}

void SpeThreads::settle(bool with_switches) {
  with_switches_ = with_switches;
  for (auto& [cpu, sightings] : by_cpu_) {
    if (!std::ranges::is_sorted(sightings, {}, &Sighting::time_ns)) {
      std::ranges::stable_sort(sightings, {}, &Sighting::time_ns);
    }
  }
}

void SpeThreads::forget_before(uint64_t time_ns) {
  for (auto& [cpu, sightings] : by_cpu_) {
    const auto later = std::ranges::lower_bound(sightings, time_ns, {}, &Sighting::time_ns);
    if (later == sightings.begin()) continue;
    size_ -= later - 1 - sightings.begin();
    sightings.erase(sightings.begin(), later - 1);
  }
}

// A thread may be sampled before its first record.
std::optional<uint32_t> SpeThreads::process_of(uint32_t tid, uint64_t time_ns) const {
  const auto later = processes_.upper_bound({tid, time_ns});
  if (later != processes_.begin() && std::prev(later)->first.first == tid) {
    return std::prev(later)->second;
  }
  if (later != processes_.end() && later->first.first == tid) return later->second;
  return std::nullopt;
}

const SpeThreads::Sighting* SpeThreads::on_cpu(uint32_t cpu, uint64_t time_ns) const {
  using enum Sighting::Kind;
  // SPE runs a little beyond the records of a switch, and its clock is not quite theirs.
  constexpr uint64_t kSlackNs = 50'000;
  const auto found = by_cpu_.find(cpu);
  if (found == by_cpu_.end()) return nullptr;
  const std::vector<Sighting>& all = found->second;
  const auto later = std::ranges::upper_bound(all, time_ns, {}, &Sighting::time_ns);
  const Sighting* before = later != all.begin() ? &later[-1] : nullptr;
  const Sighting* after = later != all.end() ? &*later : nullptr;
  if (after != nullptr && after->kind == kAfterLoss) return nullptr;
  const bool stayed = before != nullptr && before->kind != kLeaves;
  const bool was_there = after != nullptr && after->kind != kArrives;
  if (stayed && was_there && before->tid != after->tid) return nullptr;
  if (stayed) return before;
  if (was_there) return after;
  const uint64_t since_ns = before != nullptr ? time_ns - before->time_ns : UINT64_MAX;
  const uint64_t until_ns = after != nullptr ? after->time_ns - time_ns : UINT64_MAX;
  if (std::min(since_ns, until_ns) > kSlackNs) return nullptr;
  return since_ns < until_ns ? before : after;
}

void SpeThreads::identify(Sample& sample, std::optional<uint32_t> named, bool is_timed) const {
  sample.pid = kKernelPid;
  sample.tid = named.value_or(kKernelPid);
  // In a container, the number in a context packet is none that the records use.
  if (const auto pid = named ? process_of(*named, sample.time_ns) : std::nullopt) {
    sample.pid = *pid;
  } else if (with_switches_ && is_timed) {
    const Sighting* seen = on_cpu(static_cast<uint32_t>(sample.cpu), sample.time_ns);
    if (seen == nullptr) return;
    sample.pid = seen->pid;
    sample.tid = seen->tid;
  } else if (!named && processes_.size() == 1) {
    sample.pid = processes_.begin()->second;
    sample.tid = processes_.begin()->first.first;
  }
}

}  // namespace memprof::perf
