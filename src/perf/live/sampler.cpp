#include "perf/live/sampler.h"

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include "base/text.h"
#include "perf/abi/classify.h"
#include "perf/live/event_set.h"
#include "perf/live/spe_rings.h"
#include "perf/live/trial.h"
#include "perf/plan/describe.h"
#include "system/machine.h"

namespace memprof::perf {
namespace {

/// Lets the target's exec enable what can follow it there.
Plan armed_for(const Target& target, Plan plan) {
  if (!target.held || target.threads.empty()) return plan;
  plan.tracker.enable_on_exec = 1;
  for (Counter& counter : plan.counters) {
    counter.attr.enable_on_exec = !target.delayed && !counter.successor && !counter.whole_cpus;
  }
  for (Counter& counter : plan.spe_counters) counter.attr.enable_on_exec = !target.delayed;
  return plan;
}

/// Room for a second of samples, or a quarter of their stacks, so that the recorder may stall to
/// read a large binary.
size_t default_ring_bytes(const Plan& plan, size_t cpus) {
  constexpr size_t kLeastBytes = 512 << 10;
  constexpr size_t kAllRingsBytes = 8 << 20;  // The usual limit of locked memory.
  constexpr uint64_t kSampleBytes = 256;
  constexpr uint64_t kSpeBytes = 1 << 20;  // A fifth of a second on a busy core.
  uint64_t bytes = 0;
  for (const Counter& counter : plan.counters) {
    const Event& event = plan.events[counter.event];
    if (event.role != Event::Role::kCost || counter.successor) continue;
    const perf_event_attr& attr = counter.attr;
    uint64_t rate_hz = attr.freq != 0 ? attr.sample_freq : 1'000'000;
    if (event.source == Source::kTimer) rate_hz = kSecondNs / attr.sample_period;
    bytes += rate_hz * (kSampleBytes + attr.sample_stack_user / 4);
  }
  if (!plan.spe_counters.empty()) bytes = std::max(bytes, kSpeBytes);
  return std::max(kLeastBytes,
                  std::min(std::bit_ceil(bytes), std::bit_floor(kAllRingsBytes / cpus)));
}

size_t descriptors_for(const Kernel& kernel, const Plan& plan, const Target& target) {
  const size_t threads = std::max<size_t>(target.threads.size(), 1);
  size_t count = threads * system::online_cpus(kernel.sysfs_root()).size();
  for (const Counter& counter : plan.counters) {
    count += (counter.whole_cpus ? 1 : threads) * (counter.leader_config ? 2 : 1) *
             counter_cpus(kernel, counter, target).size();
  }
  for (const Counter& counter : plan.spe_counters) {
    count += threads * counter_cpus(kernel, counter, target).size();
  }
  return count;
}

/// The threads of a target and their offspring, for a PMU that samples everyone.
class Family {
 public:
  explicit Family(const Target& target)
      : threads_(target.threads.begin(), target.threads.end()),
        start_ns_(target.held ? UINT64_MAX : 0) {}

  /// Removes strangers' samples from `first` on. The tracker follows only the family.
  void filter(std::vector<Observation>& out, size_t first) {
    const auto begin = out.begin() + static_cast<ptrdiff_t>(first);
    for (auto it = begin; it != out.end(); ++it) {
      const auto* task = std::get_if<TaskEvent>(&*it);
      if (task == nullptr) continue;
      threads_.insert(task->tid);
      start_ns_ = std::min(start_ns_, task->time_ns);
    }
    const auto stranger = [&](const Observation& observation) {
      const auto* raw = std::get_if<RawSample>(&observation);
      return raw != nullptr &&
             (raw->sample.time_ns < start_ns_ || !threads_.contains(raw->sample.tid));
    };
    out.erase(std::remove_if(begin, out.end(), stranger), out.end());
  }

 private:
  HashSet<uint64_t> threads_;
  uint64_t start_ns_;
};

}  // namespace

struct Sampler::State {
  State(Kernel& seam, const Request& request, const Target& whom, const Plan& chosen);
  static std::unique_ptr<State> open(Kernel& kernel, const Request& request, const Target& target);

  void map_rings(std::optional<uint32_t> requested_pages);
  bool has_registers() const {
    return plan.events[0].source == Source::kTimer && plan.counters[0].attr.sample_regs_user != 0;
  }
  void note_room_for_breakpoints();
  void enable_counters(bool successors, bool enabled);
  void read_sample(std::string_view record, std::vector<Observation>& out);
  void count_loss(std::string_view record);
  void drain_tracker(std::vector<Observation>& out);
  void note_shared_counter(size_t counter, uint64_t running_ns, Run& run) const;

  Kernel& kernel;
  Target target;
  Plan plan;
  // Each has rings of its own, so that a flood of samples cannot cost a mapping.
  EventSet tracker;
  EventSet counters;
  std::optional<SpeRings> spe;
  uint64_t complete_ns = UINT64_MAX;
  std::vector<SampleFormat> formats;  ///< For each counter.
  HashMap<uint64_t, size_t> counter_of_id;
  std::optional<Family> family;

  std::vector<FieldsSeen> seen;  ///< For each event.
  std::vector<Losses> reported;  ///< For each event, as the rings' records have told them.
  uint64_t reported_side_band = 0;
  /// A thread that is forked during the handover may miss it, so it is done twice.
  int handovers_left = 0;
};

std::unique_ptr<Sampler::State> Sampler::State::open(Kernel& kernel, const Request& request,
                                                     const Target& target) {
  Plan plan = make_plan(kernel, request, target);
  try {
    take_trial_samples(kernel, request, plan);
    return std::make_unique<State>(kernel, request, target, plan);
  } catch (const OutOfDescriptors&) {
    throw OutOfDescriptors(descriptors_for(kernel, plan, target));
  }
}

Sampler::State::State(Kernel& seam, const Request& request, const Target& whom, const Plan& chosen)
    : kernel(seam),
      target(whom),
      plan(armed_for(whom, chosen)),
      // What a thread maps on one CPU it may use on another, so -C does not bind the tracker.
      tracker(seam, {Counter{plan.tracker}}, {.threads = whom.threads}),
      counters(seam, plan.counters, whom),
      seen(plan.events.size()),
      reported(plan.events.size()),
      handovers_left(plan.handover_samples != 0 ? 2 : 0) {
  if (!plan.spe_counters.empty()) spe.emplace(kernel, plan, target);
  map_rings(request.ring_pages);
  if (has_registers()) note_room_for_breakpoints();
  for (const EventSet::Member& member : counters.members()) {
    counter_of_id[counters.id_of(member)] = member.counter;
  }
  if (plan.tracker.enable_on_exec == 0) tracker.set_enabled(0, true);
  for (size_t i = 0; i < plan.counters.size(); ++i) {
    const Counter& counter = plan.counters[i];
    formats.emplace_back(counter.attr, plan.events[counter.event], counter.event);
    if (counter.whole_cpus && !target.threads.empty()) family.emplace(target);
    if (target.held && !target.delayed && !counter.successor && counter.attr.enable_on_exec == 0) {
      counters.set_enabled(i, true);
    }
  }
}

void Sampler::State::map_rings(std::optional<uint32_t> requested_pages) {
  const size_t cpus = system::online_cpus(kernel.sysfs_root()).size();
  // A thread can fill 40 KiB a millisecond with mappings. The fewer the CPUs, the longer the
  // recorder may have to wait for one.
  const size_t tracker_bytes =
      std::clamp<size_t>(std::bit_floor((4 << 20) / cpus), 256 << 10, 2 << 20);
  size_t pages = requested_pages ? std::bit_ceil<size_t>(*requested_pages)
                                 : default_ring_bytes(plan, cpus) / page_bytes();
  size_t tracker_pages = std::max(tracker_bytes / page_bytes(), requested_pages ? pages / 4 : 1);
  for (;;) {
    int error = counters.map(pages);
    if (error == 0 && spe) error = spe->map(pages);
    if (error == 0) error = tracker.map(tracker_pages);
    if (error == 0) break;
    tracker.unmap();
    if (spe) spe->unmap();
    if (error != EPERM && error != ENOMEM) fail_to_map(pages, cpus, error);
    if (!requested_pages && pages > tracker_pages) {
      pages /= 2;
    } else if (tracker_pages > 1) {
      tracker_pages /= 2;
    } else {
      fail_to_map(pages, cpus, error);
    }
  }
  counters.connect();
  tracker.connect();
  if (spe) spe->connect();
}

// Each breakpoint has a small ring of its own.
void Sampler::State::note_room_for_breakpoints() {
  constexpr size_t kPagesOfAFew = 8;
  perf_event_attr attr = basic_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attr.inherit = 0;
  const EventFd event(kernel, attr, 0, -1);
  if (event.error() != 0 || Ring(kernel, event.get(), kPagesOfAFew).error() != EPERM) return;
  plan.notes.emplace_back(
      "the locked-memory limit leaves no room for breakpoints, so pointer chases and shared lines "
      "get fewer addresses; raise it with ulimit -l, or give a smaller -m");
}

void Sampler::State::enable_counters(bool successors, bool enabled) {
  for (size_t i = 0; i < plan.counters.size(); ++i) {
    if (plan.counters[i].successor == successors) counters.set_enabled(i, enabled);
  }
}

void Sampler::State::read_sample(std::string_view record, std::vector<Observation>& out) {
  const auto found = counter_of_id.find(load<uint64_t>(record.data() + sizeof(perf_event_header)));
  if (found == counter_of_id.end()) return;
  const SampleFormat& format = formats[found->second];
  SampleOffsets scratch;
  const SampleOffsets* offsets = format.locate(record, scratch);
  if (offsets == nullptr) return;
  const SampleView sample(record.data(), format, *offsets);
  seen[sample.event()].add(sample);
  if (plan.only_operation && (sample.data_src() & static_cast<int>(*plan.only_operation)) == 0) {
    return;
  }
  constexpr size_t kAhead = 8;
  if (out.size() + kAhead < out.capacity())
    prefetch(out.data() + out.size() + kAhead, sizeof(Observation));
  out.emplace_back(sample.raw());
}

void Sampler::State::count_loss(std::string_view record) {
  const uint32_t type = header_of(record).type;
  uint64_t Losses::* const kind = type == PERF_RECORD_LOST           ? &Losses::ring
                                  : type == PERF_RECORD_LOST_SAMPLES ? &Losses::hardware
                                  : type == PERF_RECORD_THROTTLE     ? &Losses::throttled
                                                                     : nullptr;
  if (kind == nullptr) return;
  const LossRecord loss = read_loss(record, read_trailer(record, plan.tracker));
  const auto found = counter_of_id.find(loss.id);
  // Since Linux 6.16 a throttled group is reported by its leader, whose ring we do not read.
  reported[found == counter_of_id.end() ? 0 : plan.counters[found->second].event].*kind +=
      loss.count;
}

void Sampler::State::drain_tracker(std::vector<Observation>& out) {
  for (Ring& ring : tracker.rings()) {
    ring.drain([&](std::string_view record) {
      const Trailer trailer = read_trailer(record, plan.tracker);
      if (header_of(record).type == PERF_RECORD_LOST) {
        reported_side_band += read_loss(record, trailer).count;
      } else if (auto observation = read_side_band(record, trailer)) {
        out.push_back(std::move(*observation));
      }
    });
  }
}

/// Events that need the same counter take turns. The tracker, which needs none, ran all the time.
void Sampler::State::note_shared_counter(size_t counter, uint64_t running_ns, Run& run) const {
  const Event& event = plan.events[plan.counters[counter].event];
  if (!is_hardware(event.source) || target.delayed || family) return;
  const std::vector<uint32_t> cpus = counter_cpus(kernel, plan.counters[counter], target);
  const uint64_t possible_ns = cpus.empty() ? 0 : tracker.read_totals(0, cpus).running_ns;
  if (possible_ns < 100 * kMillisecondNs || running_ns > possible_ns / 4 * 3) return;
  run.notes.push_back(fmt::format(
      "{} had a counter for only part of the time, so its total is too low; sample one kind of "
      "access at a time with -t, and stop other profilers",
      event.name));
}

Sampler::Sampler(Kernel& kernel, const Request& request, const Target& target) {
  try {
    state_ = State::open(kernel, request, target);
  } catch (const Unavailable& unavailable) {
    if (insists_on_hardware(request)) throw;
    Request for_timer = request;
    for_timer.source = Source::kTimer;
    state_ = State::open(kernel, for_timer, target);
    state_->plan.reason = unavailable.reason;
  }
}

Sampler::~Sampler() = default;

Source Sampler::source() const {
  return state_->plan.source;
}

const std::string& Sampler::reason() const {
  return state_->plan.reason;
}

std::string Sampler::describe() const {
  return describe_plan(state_->kernel, state_->plan, state_->target);
}

bool Sampler::monotonic() const {
  return state_->plan.tracker.use_clockid != 0;
}

bool Sampler::has_registers() const {
  return state_->has_registers();
}

bool Sampler::has_timer() const {
  return state_->plan.events[0].source == Source::kTimer;
}

std::vector<int> Sampler::wakeup_fds() const {
  std::vector<int> fds = state_->spe ? state_->spe->wakeup_fds() : std::vector<int>();
  for (const Ring& ring : state_->counters.rings()) fds.push_back(ring.fd());
  for (const Ring& ring : state_->tracker.rings()) fds.push_back(ring.fd());
  return fds;
}

void Sampler::start() {
  if (!state_->target.held || state_->target.delayed) state_->enable_counters(false, true);
  if (state_->spe) state_->spe->start();
}

void Sampler::stop() {
  state_->handovers_left = 0;
  state_->enable_counters(false, false);
  state_->enable_counters(true, false);
  if (state_->spe) state_->spe->stop();
  state_->tracker.set_enabled(0, false);
}

void Sampler::drain(std::vector<Observation>& out) {
  State& state = *state_;
  const size_t first = out.size();
  for (Ring& ring : state.counters.rings()) {
    ring.drain([&](std::string_view record) {
      if (header_of(record).type == PERF_RECORD_SAMPLE) return state.read_sample(record, out);
      state.count_loss(record);
    });
  }
  if (state.spe) state.complete_ns = state.spe->drain(out);
  // Last, so that every sample comes with the mappings and forks that preceded it.
  state.drain_tracker(out);
  if (state.family) state.family->filter(out, first);
  if (state.handovers_left > 0 && state.seen[0].samples() >= state.plan.handover_samples) {
    --state.handovers_left;
    for (size_t i = 0; i < state.plan.counters.size(); ++i) {
      const Counter& counter = state.plan.counters[i];
      if (counter.event == 0) state.counters.set_enabled(i, counter.successor);
    }
  }
}

uint64_t Sampler::complete_ns() const {
  return state_->complete_ns;
}

void Sampler::describe_run(Run& run) const {
  const State& state = *state_;
  const Plan& plan = state.plan;
  // LOST records miss the drops at the end and may blame the wrong event; the totals do neither.
  const bool has_totals = (plan.tracker.read_format & PERF_FORMAT_LOST) != 0;
  run.events = plan.events;
  run.notes = plan.notes;
  run.lost_side_band = has_totals ? state.tracker.read_totals(0).lost : state.reported_side_band;
  bool any_sample = false;
  bool any_address = false;
  for (size_t i = 0; i < run.events.size(); ++i) {
    Event& event = run.events[i];
    event.lost = state.reported[i];
    if (has_totals) event.lost.ring = 0;
    state.seen[i].correct(event);
    if (event.source != Source::kPebs) continue;
    any_sample |= state.seen[i].samples() > 0;
    any_address |= state.seen[i].samples() > 0 && event.has_addresses;
  }
  // At rates near the cost of an interrupt, Linux 7.3 adds samples to the total that it drops
  // although the ring has room. A larger one would not help.
  const bool crowded = std::ranges::any_of(state.counters.rings(), &Ring::was_crowded);
  for (size_t i = 0; i < plan.counters.size(); ++i) {
    const EventSet::Totals totals = state.counters.read_totals(i);
    Losses& lost = run.events[plan.counters[i].event].lost;
    (crowded ? lost.ring : lost.hardware) += totals.lost;
    state.note_shared_counter(i, totals.running_ns, run);
  }
  if (state.spe) state.spe->describe(run);
  if (any_sample && !any_address) {
    run.notes.emplace_back(
        "PEBS gave no data addresses, as happens in virtual machines; record with --source timer");
  }
}

}  // namespace memprof::perf
