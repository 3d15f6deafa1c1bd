#include "record/sources/agent_messages.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace memprof::record {
namespace {

/// A longer reading is of an interrupt or a page fault, not of a load.
constexpr float kLongestLoadNs = 2000;
constexpr uint64_t kLongestProbeNs = 100 * kMillisecondNs;
/// Entering or leaving the handler, which the agent cannot time, takes about this long.
constexpr uint64_t kHandlerEdgeNs = 4000;

/// Removes a T from the front of `bytes`.
template <class T>
std::optional<T> take_from(std::string_view& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::optional<Mapping> mapping_in(const AgentMessage& message) {
  std::string_view bytes = message.bytes;
  const auto sent = take_from<wire::MappingMessage>(bytes);
  if (!sent || sent->start >= sent->end || sent->time_ns > monotonic_ns()) return std::nullopt;
  return Mapping{
      .time_ns = sent->time_ns,
      .pid = message.pid,
      .start = sent->start,
      .end = sent->end,
      .file_offset = sent->file_offset,
      .protection = sent->protection,
      .shared = sent->shared != 0,
      .file = {.path = std::string(bytes), .device = sent->device, .inode = sent->inode}};
}

}  // namespace

void AgentMessages::on_message(const AgentMessage& message, std::vector<Observation>& out) {
  if (message.kind == wire::kMappingMessage) {
    if (auto mapping = mapping_in(message)) out.emplace_back(std::move(*mapping));
    return;
  }
  if (std::string_view bytes = message.bytes; message.kind == wire::kMarkMessage) {
    if (const auto mark = take_from<wire::MarkMessage>(bytes))
      regions_.add(message.pid, message.tid, *mark, bytes.substr(0, wire::kMaxNameBytes));
    return;
  }
  if (message.kind == wire::kProbeMessage) return on_probe(message, out);
  if (message.kind == wire::kTraceMessage) return on_traces(message, out);
  if (!sampling_) return;
  switch (message.kind) {
    case wire::kSampleMessage:
      return on_sample(message, out);
    case wire::kForkMessage:
      return on_task(TaskEvent::Kind::kFork, message, out);
    case wire::kExecMessage:
      return on_task(TaskEvent::Kind::kExec, message, out);
    case wire::kRenameMessage:
      return on_task(TaskEvent::Kind::kRename, message, out);
    case wire::kExitMessage:
      return on_task(TaskEvent::Kind::kExit, message, out);
    default:
      return;
  }
}

void AgentMessages::on_thread_gone(uint32_t pid, uint32_t tid,
                                   std::vector<Observation>& out) const {
  if (!sampling_) return;
  out.emplace_back(TaskEvent{TaskEvent::Kind::kExit, monotonic_ns(), pid, tid});
}

void AgentMessages::describe(Run& run, uint64_t lost_messages) const {
  if (!sampling_) return;
  run.events.push_back({.name = "cpu-clock",
                        .source = Source::kSignal,
                        .has_addresses = true,
                        .has_callers = callers_,
                        .lost = {.ring = lost_samples_}});
  run.lost_side_band = lost_messages - std::min(lost_messages, lost_samples_);
}

/// The program may have written anything, and the recorder holds what lies in the future.
bool AgentMessages::is_plausible(uint64_t time_ns) const {
  return time_ns >= created_ns_ && time_ns <= monotonic_ns();
}

void AgentMessages::on_sample(const AgentMessage& message, std::vector<Observation>& out) {
  std::string_view bytes = message.bytes;
  const auto sent = take_from<wire::SampleMessage>(bytes);
  if (!sent || !is_plausible(sent->time_ns) ||
      sent->cost_ns > sent->time_ns - created_ns_ + kSecondNs) {
    ++lost_samples_;
    return;
  }
  if (sent->time_ns < from_ns_ || sent->time_ns >= until_ns_) return;
  lost_samples_ += sent->lost_before;
  RawSample raw = {.sample = {.time_ns = sent->time_ns,
                              .pid = message.pid,
                              .tid = message.tid,
                              .cpu = sent->cpu,
                              .ip = sent->ip,
                              .period = sent->cost_ns},
                   .thread_pointer = sent->thread_pointer,
                   .later_ip = sent->later_ip,
                   .later_addr = sent->later_addr};
  raw.registers = std::make_shared<Registers>(sent->registers);
  while (const auto caller = take_from<uint64_t>(bytes)) {
    if (raw.callers.size() < wire::kMaxCallers) raw.callers.push_back(*caller);
  }
  out.emplace_back(std::move(raw));
}

void AgentMessages::on_task(TaskEvent::Kind kind, const AgentMessage& message,
                            std::vector<Observation>& out) const {
  std::string_view bytes = message.bytes;
  const auto sent = take_from<wire::TaskMessage>(bytes);
  if (!sent || !is_plausible(sent->time_ns)) return;
  out.emplace_back(TaskEvent{kind, sent->time_ns, message.pid, message.tid, sent->parent_pid,
                             sent->parent_tid,
                             std::string(sent->name.begin(), std::ranges::find(sent->name, '\0'))});
}

void AgentMessages::on_traces(const AgentMessage& message, std::vector<Observation>& out) const {
  std::string_view bytes = message.bytes;
  const auto sent = take_from<wire::TraceMessage>(bytes);
  if (!sent || !is_plausible(sent->time_ns)) return;
  ProbeTraces all = {sent->time_ns};
  all.traces.reserve(bytes.size() / sizeof(wire::TracedAccess));
  while (const auto one = take_from<wire::TracedAccess>(bytes)) {
    if (one->executions == 0) continue;
    const AccessTrace trace = {.pid = message.pid,
                               .ip = one->ip,
                               .executions = one->executions,
                               .new_lines = one->new_lines,
                               .repeats = one->executions - 1U,
                               .steps = one->steps,
                               .core_cycles = one->core_cycles,
                               .mispredictions = one->mispredictions,
                               .loop_lines = one->loop_lines,
                               .hops = one->hops,
                               .strided = one->strided,
                               .stride = one->stride,
                               .stall_cycles = one->stall_cycles};
    all.traces.emplace_back(trace, one->addr);
  }
  out.emplace_back(std::move(all));
}

void AgentMessages::on_probe(const AgentMessage& message, std::vector<Observation>& out) const {
  std::string_view bytes = message.bytes;
  const auto sent = take_from<wire::ProbeMessage>(bytes);
  if (!sent || !is_plausible(sent->time_ns)) return;
  const uint64_t end_ns = std::min(sent->end_ns, sent->time_ns + kLongestProbeNs);
  Probe probe = {sent->time_ns - kHandlerEdgeNs, end_ns + kHandlerEdgeNs, message.pid, message.tid};
  // Samples within a probe are dropped as the agent's own, which its own samples never are.
  if (sampling_) probe.end_ns = 0;
  probe.loads.reserve(bytes.size() / sizeof(wire::TimedLoad));
  while (const auto load = take_from<wire::TimedLoad>(bytes)) {
    const float extra_ns = (static_cast<float>(load->cycles) - sent->hit_cycles) * sent->cycle_ns;
    if (std::abs(extra_ns) < kLongestLoadNs)
      probe.loads.push_back({load->ip, load->addr, extra_ns, load->is_hop != 0});
  }
  out.emplace_back(std::move(probe));
}

}  // namespace memprof::record
