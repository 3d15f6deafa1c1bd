#include "record/sources/source_set.h"

#include <algorithm>
#include <iterator>
#include <span>

namespace memprof::record {
namespace {

/// With the registers or the path that an observation usually has beside itself.
constexpr size_t kObservationBytes = sizeof(Observation) + sizeof(Registers);

}  // namespace

Capabilities SourceSet::capabilities() {
  Capabilities capabilities;
  for (const Member& member : members_) member.source->offer(capabilities);
  return capabilities;
}

Run SourceSet::describe() {
  Run run;
  for (const Member& member : members_) member.source->describe(run);
  return run;
}

std::string SourceSet::plan() const {
  std::string lines;
  for (const Member& member : members_) lines += member.source->plan();
  return lines;
}

std::vector<int> SourceSet::wakeup_fds() const {
  std::vector<int> fds;
  for (const Member& member : members_) {
    std::ranges::copy(member.source->wakeup_fds(), std::back_inserter(fds));
  }
  return fds;
}

uint64_t SourceSet::patience_ns() const {
  uint64_t least_ns = UINT64_MAX;
  for (const Member& member : members_) least_ns = std::min(least_ns, member.source->patience_ns());
  return least_ns;
}

void SourceSet::start() {
  for (const Member& member : members_) member.source->start();
}

void SourceSet::stop() {
  for (const Member& member : members_) member.source->stop();
}

void SourceSet::drain(Delivery& out) {
  out.horizon_ns = UINT64_MAX;
  for (Member& member : members_) {
    if (member.backlog_bytes < kBacklogBytes) {
      const size_t observations = out.observations.size();
      const size_t runs = out.heap.runs.size();
      member.horizon_ns = member.source->drain(out);
      for (const Observation& one : std::span(out.observations).subspan(observations)) {
        const auto* raw = std::get_if<RawSample>(&one);
        member.backlog_bytes +=
            kObservationBytes + (raw && raw->stack ? raw->stack->bytes.size() : 0);
      }
      for (const HeapRun& run : std::span(out.heap.runs).subspan(runs)) {
        member.backlog_bytes += sizeof(run) + std::span(run.words).size_bytes();
      }
    }
    out.horizon_ns = std::min(out.horizon_ns, member.horizon_ns);
  }
}

void SourceSet::clear_backlog() {
  for (Member& member : members_) member.backlog_bytes = 0;
}

}  // namespace memprof::record
