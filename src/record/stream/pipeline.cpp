#include "record/stream/pipeline.h"

#include <algorithm>

#include "base/prefetch.h"
#include "base/progress.h"
#include "system/calibration.h"

namespace memprof::record {
namespace {

/// So many rows stay in the first-level cache while they are turned into columns.
constexpr size_t kSamplesAtOnce = 128;
/// The samples that are handled in the time of a cache miss, and a few more.
constexpr size_t kLookAhead = 6;

}  // namespace

Pipeline::Pipeline(Run& run, formats::MemprofWriter& writer, AgentLink* agent, perf::Kernel* kernel,
                   const Options& options)
    : run_(run),
      writer_(writer),
      agent_(agent),
      attribution_(processes_, agent, options.alloc_wrappers),
      decoder_(processes_, attribution_, kernel, [this](const RawSample& raw) { keep(raw); }),
      only_(options.request.operation),
      probes_(agent != nullptr && agent->probes()) {}

void Pipeline::poll(uint64_t now_ns) {
  attribution_.shorten_stacks();
  decoder_.poll(now_ns, inbox_);
  if (sharers_) sharers_->poll(now_ns, inbox_);
}

void Pipeline::set_window(uint64_t from_ns, uint64_t until_ns) {
  window_from_ns_ = from_ns;
  window_until_ns_ = until_ns;
}

void Pipeline::advance(uint64_t horizon_ns) {
  order_.clear();
  for (size_t i = 0; i < inbox_.size(); ++i) order_.emplace_back(time_of(inbox_[i]), i);
  // Each ring's records are in order already, which suits a merge sort.
  if (!std::ranges::is_sorted(order_)) std::ranges::stable_sort(order_);
  for (size_t i = 0; i < order_.size(); ++i) {
    if (i + 2 * kLookAhead < order_.size()) {
      prefetch(&inbox_[order_[i + 2 * kLookAhead].second], sizeof(Observation));
      const auto* coming = std::get_if<RawSample>(&inbox_[order_[i + kLookAhead].second]);
      if (coming != nullptr) decoder_.expect(coming->sample);
    }
    const auto [time_ns, index] = order_[i];
    if (time_ns > horizon_ns) {
      later_.push_back(std::move(inbox_[index]));
      continue;
    }
    reached_ns_ = std::max(reached_ns_, time_ns);
    if (agent_ != nullptr) agent_->advance(reached_ns_);
    std::visit([this](auto& observation) { handle(observation); }, inbox_[index]);
  }
  inbox_.clear();
  inbox_.swap(later_);
  if (agent_ == nullptr) return;
  reached_ns_ = std::max(reached_ns_, horizon_ns);
  agent_->advance(reached_ns_);
}

void Pipeline::handle(RawSample& raw) {
  const Sample& sample = raw.sample;
  if (sample.event == kRecoveryHit) {
    decoder_.take_hit(raw);
    return;
  }
  const auto probed = probed_until_ns_.find(sample.tid);
  if (probed != probed_until_ns_.end() && sample.time_ns <= probed->second) return;
  const bool wanted = sample.event < run_.events.size() && sample.time_ns >= window_from_ns_ &&
                      sample.time_ns < window_until_ns_ &&
                      (agent_ == nullptr || !agent_->paused(static_cast<uint32_t>(sample.pid)));
  if (wanted) decoder_.take(raw, run_.events[sample.event]);
}

void Pipeline::handle(Mapping& mapping) {
  attribution_.resolve_new_origins();
  processes_.apply(std::move(mapping));
}

void Pipeline::handle(TaskEvent& task) {
  attribution_.resolve_new_origins();
  if (agent_ != nullptr) agent_->apply(task);
  if (task.kind == TaskEvent::Kind::kExit) probed_until_ns_.erase(task.tid);
  processes_.apply(std::move(task));
}

void Pipeline::handle(const Probe& probe) {
  probed_until_ns_[probe.tid] = probe.end_ns;
  latencies_.add(probe, [&](uint64_t addr) { return attribution_.object_at(probe.pid, addr); });
}

void Pipeline::keep(const RawSample& raw) {
  const Event& event = run_.events[raw.sample.event];
  // A timer cannot be told which operations to sample.
  const bool costs_time = samples_time(event.source) && event.role == Event::Role::kCost;
  if (only_ && costs_time && (raw.sample.data_src & static_cast<uint64_t>(*only_)) == 0) return;
  if (sharers_ && costs_time) sharers_->notice(raw.sample);
  const uint64_t time_ns = raw.sample.time_ns;
  if (run_.end_ns == 0 || time_ns < run_.start_ns) run_.start_ns = time_ns;
  run_.end_ns = std::max(run_.end_ns, time_ns);
  latest_.emplace_back(raw.sample).depth = raw.callers.size();
  batch_.callers().insert(batch_.callers().end(), raw.callers.begin(), raw.callers.end());
  if (probes_) {
    const bool placed = costs_time && (raw.sample.flags & kHasAddress) != 0;
    const auto pid = static_cast<uint32_t>(raw.sample.pid);
    objects_.push_back(placed ? attribution_.object_at(pid, raw.sample.addr) : 0);
  }
  if (latest_.size() < kSamplesAtOnce) return;
  batch_.append(latest_);
  latest_.clear();
  if (batch_.size() >= formats::MemprofWriter::kChunkSamples) write_batch();
}

uint64_t Pipeline::samples() const {
  uint64_t sum = 0;
  for (size_t event = 0; event < samples_by_event_.size(); ++event) {
    if (run_.events[event].role == Event::Role::kCost) sum += samples_by_event_[event];
  }
  return sum;
}

void Pipeline::assign_latencies() {
  if (!probes_) return;
  latencies_.assign(batch_, objects_);
  if (!latencies_.any()) return;
  for (Event& event : run_.events) {
    if (samples_time(event.source) && event.role == Event::Role::kCost) {
      event.latency_unit = LatencyUnit::kProbedNs;
    }
  }
}

void Pipeline::write_batch() {
  batch_.append(latest_);
  latest_.clear();
  samples_by_event_.resize(run_.events.size());
  for (const uint64_t event : batch_[Column::kEvent]) ++samples_by_event_[event];
  assign_latencies();
  // What samples refer to goes first, so that a file that is cut anywhere names all that it has.
  processes_.write_changes(writer_);
  writer_.write_names(attribution_.take_symbols());
  writer_.write_run(run_);
  writer_.write_samples(batch_);
  batch_.clear();
  objects_.clear();
}

void Pipeline::flush() {
  write_batch();
  decoder_.forget_generated_code();
}

void Pipeline::finish() {
  advance(UINT64_MAX);
  const Progress progress("finishing the recording");
  decoder_.finish();
  write_batch();
  if (latencies_.any()) {
    run_.machine.latencies = system::calibrate_latencies();
    writer_.write_run(run_);
  }
  writer_.write_names(attribution_.finish());
  writer_.finish();
}

}  // namespace memprof::record
