#include "record/stream/stream.h"

#include <algorithm>
#include <bit>

#include "base/prefetch.h"
#include "base/progress.h"
#include "formats/memprof/file.h"
#include "record/timer/landing_note.h"
#include "system/calibration.h"
#include "system/landing.h"

namespace memprof::record {
namespace {

/// So many rows stay in the first-level cache while they are turned into columns.
constexpr size_t kSamplesAtOnce = 128;
constexpr size_t kBatchSamples = formats::MemprofWriter::kChunkSamples;
/// The samples that are handled in the time of a cache miss, and a few more.
constexpr size_t kLookAhead = 6;
/// A sample waits at least this long for the probes that follow it.
constexpr uint64_t kProbeWaitNs = 100 * kMillisecondNs;

bool costs_time(const Event& event) {
  return event.role == Event::Role::kCost && samples_time(event.source);
}

}  // namespace

Stream::Stream(const StreamOptions& options, Capabilities capabilities, Run run, Sink& sink)
    : capabilities_(std::move(capabilities)),
      only_operation_(options.operation),
      sources_run_(std::move(run)),
      sink_(sink),
      landing_(std::ranges::any_of(sources_run_.events, costs_time) ? system::interrupt_landing()
                                                                    : arch::Landing()),
      attribution_(processes_, heaps_, options.alloc_wrappers),
      paths_(processes_),
      decoder_(processes_, attribution_),
      samples_by_event_(sources_run_.events.size()) {
  if (capabilities_.breakpoints == nullptr) return;
  recovery_.emplace(*capabilities_.breakpoints, processes_, attribution_,
                    [this](const RawSample& raw) { on_placed(raw); });
  const std::vector<Event>& events = sources_run_.events;
  sharers_.emplace(
      *capabilities_.breakpoints,
      std::ranges::find(events, Event::Role::kEvidence, &Event::role) - events.begin());
}

void Stream::take(Delivery& delivery, uint64_t now_ns) {
  heaps_.add(delivery.heap);
  // The hits so far must be merged in before the stream passes their times.
  if (recovery_) recovery_->collect(now_ns, delivery.observations);
  if (sharers_) sharers_->poll(now_ns, delivery.observations);
  replay(delivery.observations, delivery.horizon_ns);
  if (recovery_) recovery_->arm(now_ns);
  attribution_.shorten_stacks(capabilities_.mark_last_frame);
  huge_pages_.poll(now_ns);

  if (delivery.run || unprobed_.size() > kBatchSamples) {
    release_unprobed(reached_ns_ - std::min(reached_ns_, kProbeWaitNs));
  }
  if (!delivery.run) return;
  sources_run_ = *std::exchange(delivery.run, std::nullopt);
  write_instalment();
  if (sink_.wants_details()) write_details();
  decoder_.forget_generated_code();
}

void Stream::replay(std::vector<Observation>& fresh, uint64_t horizon_ns) {
  std::vector<Observation> earlier = std::exchange(early_, {});
  order_.clear();
  for (std::vector<Observation>* part : {&earlier, &fresh}) {
    for (Observation& one : *part) order_.emplace_back(time_of(one), &one);
  }
  // Each ring's records are in order already, which suits a merge sort.
  const auto by_time = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (!std::ranges::is_sorted(order_, by_time)) std::ranges::stable_sort(order_, by_time);
  for (size_t i = 0; i < order_.size(); ++i) {
    if (i + 2 * kLookAhead < order_.size()) {
      prefetch(order_[i + 2 * kLookAhead].second, sizeof(Observation));
      const auto* coming = std::get_if<RawSample>(order_[i + kLookAhead].second);
      if (coming != nullptr) decoder_.expect(coming->sample);
    }
    const auto [time_ns, observation] = order_[i];
    if (time_ns > horizon_ns) {
      early_.push_back(std::move(*observation));
      continue;
    }
    reach(time_ns);
    std::visit([this](auto& one) { handle(one); }, *observation);
  }
  fresh.clear();
  reach(horizon_ns);
  if (recovery_) recovery_->expire(reached_ns_);
}

void Stream::reach(uint64_t time_ns) {
  reached_ns_ = std::max(reached_ns_, time_ns);
  heaps_.advance(reached_ns_);
}

void Stream::handle(RawSample& raw) {
  Sample& sample = raw.sample;
  const auto probed = probed_until_ns_.find(sample.tid);
  if (probed != probed_until_ns_.end() && sample.time_ns <= probed->second) return;
  if (heaps_.paused(static_cast<uint32_t>(sample.pid))) {
    dropped_ = EmptyCause::kPaused;
    return;
  }

  const Event& event = sources_run_.events[sample.event];
  const auto code = processes_.in_module(static_cast<uint32_t>(sample.pid), sample.ip);
  const bool is_own = code && is_agent_library(processes_.binaries().identity(code->module).path);
  if (is_own && event.role != Event::Role::kCost) return;
  if (event.role == Event::Role::kFaultCost) return handle_fault(raw, event);
  paths_.settle(raw, event);
  std::optional<SampleDecoder::LostAddress> lost;
  if (is_own) {
    sample.flags = (sample.flags & ~kHasAddress) | kOwnTime | kNoAccess;
    sample.addr = 0;
  } else if (event.role == Event::Role::kEvidence) {
    if (!decoder_.decode_watched(raw)) return;
  } else if (raw.registers && landing_) {
    lost = decoder_.decode_interrupt(raw, *landing_);
  } else {
    decoder_.decode_precise(sample, event);
  }
  if (only_operation_ && costs_time(event) &&
      (sample.data_src & static_cast<uint64_t>(*only_operation_)) == 0) {
    dropped_ = EmptyCause::kOtherOperation;
    return;
  }
  const uint64_t latency = cost_includes_latency(event) ? std::max<uint64_t>(sample.latency, 1) : 1;
  // Code is named in the order of its cost, which is the timer's if that runs. Its events are
  // first.
  const bool is_beside_timer = is_hardware(event.source) && costs_time(sources_run_.events.front());
  attribution_.touch_code(sample, raw.callers, is_beside_timer ? 1 : sample.period * latency);

  if (capabilities_.probes && costs_time(event)) traces_.note_sample(sample);

  if (lost && recovery_ && lost->access->before) {
    recovery_->add(std::move(raw), *lost->access, lost->bias);
    return;
  }
  if (lost) decoder_.place_by_base(raw, *lost->access);
  on_placed(raw);
}

void Stream::handle_fault(RawSample& raw, const Event& event) {
  if (!fault_costs_.are_worth_charging(raw)) return;
  paths_.settle(raw, event);
  decoder_.decode_precise(raw.sample, event);
  raw.sample.period = fault_costs_.cost_ns(raw);
  attribution_.touch_code(raw.sample, raw.callers, raw.sample.period);
  on_complete(raw);
}

void Stream::handle(Mapping& mapping) {
  attribution_.resolve_new_origins();
  processes_.apply(std::move(mapping));
}

void Stream::handle(TaskEvent& task) {
  attribution_.resolve_new_origins();
  // An agent says this itself, but the new program may have none.
  const bool is_new_process = task.kind == TaskEvent::Kind::kFork && task.pid != task.parent_pid;
  if (capabilities_.reports_tasks_first &&
      (is_new_process || task.kind == TaskEvent::Kind::kExec)) {
    heaps_.reset(task.pid);
  }
  if (task.kind == TaskEvent::Kind::kExit) probed_until_ns_.erase(task.tid);
  if (task.kind == TaskEvent::Kind::kExec ||
      (task.kind == TaskEvent::Kind::kExit && task.tid == task.pid)) {
    traces_.close(task.pid);
  }
  processes_.apply(std::move(task));
}

void Stream::handle(const Probe& probe) {
  probed_until_ns_[probe.tid] = probe.end_ns;
  latencies_.add(probe, [&](uint64_t addr) { return attribution_.object_at(probe.pid, addr); });
}

void Stream::handle(ProbeTraces& probe) {
  for (auto& [trace, address] : probe.traces) {
    const auto block = heaps_.block_at(trace.pid, address);
    trace.size_class = block ? static_cast<uint32_t>(std::bit_width(block->size)) : 0;
    traces_.add(trace);
  }
}

void Stream::on_placed(const RawSample& raw) {
  huge_pages_.notice(raw.sample);
  if (const BlockOrigin* origin = attribution_.origin_of_small_block(raw.sample))
    capabilities_.reward(*origin);
  if (!costs_time(sources_run_.events[raw.sample.event])) return on_complete(raw);
  if (sharers_) sharers_->notice(raw.sample);
  if (!capabilities_.probes) return on_complete(raw);
  unprobed_.push_back({{raw.sample, raw.callers}, attribution_.object_of(raw.sample)});
}

void Stream::release_unprobed(uint64_t until_ns) {
  for (; !unprobed_.empty() && unprobed_.front().raw.sample.time_ns <= until_ns;
       unprobed_.pop_front()) {
    auto& [raw, object] = unprobed_.front();
    raw.sample.latency = latencies_.latency_of(raw.sample, object);
    on_complete(raw);
  }
}

void Stream::on_complete(const RawSample& raw) {
  ++samples_by_event_[raw.sample.event];
  first_ns_ = std::min(first_ns_, raw.sample.time_ns);
  last_ns_ = std::max(last_ns_, raw.sample.time_ns);
  latest_.emplace_back(raw.sample).depth = raw.callers.size();
  batch_.callers().insert(batch_.callers().end(), raw.callers.begin(), raw.callers.end());
  if (latest_.size() < kSamplesAtOnce) return;
  batch_.append(latest_);
  latest_.clear();
  if (batch_.size() >= kBatchSamples) write_instalment();
}

void Stream::write_instalment() {
  batch_.append(latest_);
  latest_.clear();
  Metadata news = {
      .run = describe(), .names = attribution_.take_symbols(), .traces = traces_.take_closed()};
  processes_.take_changes(news);
  sink_.write(news, batch_);
  batch_.clear();
}

void Stream::finish(EmptyCause suspected) {
  std::vector<Observation> none;
  replay(none, UINT64_MAX);
  const Progress progress("finishing the recording");
  release_unprobed(UINT64_MAX);
  if (samples() == 0) why_empty_ = dropped_ != EmptyCause::kNone ? dropped_ : suspected;
  traces_.close_all();
  paths_.describe(sources_run_);
  write_instalment();
  write_details();
  sink_.finish();
}

void Stream::write_details() {
  Metadata news = {
      .run = describe(), .huge_ranges = huge_pages_.ranges(), .traces = traces_.open()};
  // Judging samples of time takes the machine's latencies, but a short run need not wait for them.
  constexpr uint64_t kSamplesWorthJudging = 50;
  if (latencies_.any() || (has_time(news.run.events) && samples() >= kSamplesWorthJudging)) {
    news.run.machine.latencies = system::calibrate_latencies();
  }
  news.names = attribution_.finish();
  sink_.write_details(news);
}

Run Stream::describe() const {
  Run run = sources_run_;
  run.start_ns = std::min(first_ns_, last_ns_);
  run.end_ns = last_ns_;
  run.why_empty = why_empty_;
  for (Event& event : run.events) {
    if (only_operation_ && costs_time(event)) event.operation = *only_operation_;
    if (latencies_.any() && costs_time(event)) event.latency_unit = LatencyUnit::kProbedNs;
    if (!landing_ && costs_time(event)) event.has_addresses = event.has_data_source = false;
  }
  if (std::string note = note_on_landing(landing_); !note.empty() && samples() != 0)
    run.notes.push_back(std::move(note));
  heaps_.describe(run);
  return run;
}

uint64_t Stream::samples() const {
  uint64_t sum = 0;
  for (size_t event = 0; event < samples_by_event_.size(); ++event) {
    if (sources_run_.events[event].role == Event::Role::kCost) sum += samples_by_event_[event];
  }
  return sum;
}

}  // namespace memprof::record
