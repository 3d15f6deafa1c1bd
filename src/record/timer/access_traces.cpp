#include "record/timer/access_traces.h"

#include <algorithm>
#include <tuple>

namespace memprof::record {
namespace {

using StrideCount = std::pair<int64_t, uint64_t>;

void count_stride(std::vector<StrideCount>& counts, const AccessTrace& trace) {
  constexpr size_t kStridesKept = 8;
  // A single move proves no stride.
  if (trace.strided < (trace.stride == 0 ? 1 : 2)) return;
  auto found = std::ranges::find(counts, trace.stride, &StrideCount::first);
  if (found == counts.end()) {
    if (counts.size() == kStridesKept)
      counts.erase(std::ranges::min_element(counts, {}, &StrideCount::second));
    found = counts.emplace(counts.end(), trace.stride, 0);
  }
  found->second += trace.strided;
}

}  // namespace

void AccessTraces::add(const AccessTrace& trace) {
  const AccessTrace none = {trace.pid, trace.ip, trace.size_class};
  Sum& sum =
      processes_[trace.pid].sums.try_emplace({trace.ip, trace.size_class}, Sum{none}).first.value();
  for (const auto count :
       {&AccessTrace::executions, &AccessTrace::new_lines, &AccessTrace::repeats,
        &AccessTrace::steps, &AccessTrace::core_cycles, &AccessTrace::mispredictions,
        &AccessTrace::loop_lines, &AccessTrace::hops, &AccessTrace::stall_cycles}) {
    sum.trace.*count += trace.*count;
  }
  count_stride(sum.strides, trace);
}

void AccessTraces::note_sample(const Sample& sample) {
  if ((sample.flags & kExactIp) != 0)
    processes_[static_cast<uint32_t>(sample.pid)].sampled.insert(sample.ip);
}

void AccessTraces::Process::append_traces(std::vector<AccessTrace>& out) const {
  for (const auto& [key, sum] : sums) {
    if (!sampled.contains(sum.trace.ip)) continue;
    AccessTrace& trace = out.emplace_back(sum.trace);
    if (sum.strides.empty()) continue;
    std::tie(trace.stride, trace.strided) = std::ranges::max(sum.strides, {}, &StrideCount::second);
  }
}

std::vector<AccessTrace> AccessTraces::open() const {
  std::vector<AccessTrace> traces;
  for (const auto& [pid, process] : processes_) process.append_traces(traces);
  return traces;
}

void AccessTraces::close(uint32_t pid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return;
  process->second.append_traces(closed_);
  processes_.erase(process);
}

void AccessTraces::close_all() {
  while (!processes_.empty()) close(processes_.begin()->first);
}

}  // namespace memprof::record
