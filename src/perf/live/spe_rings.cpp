#include "perf/live/spe_rings.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "perf/plan/spe.h"

namespace memprof::perf {
namespace {

/// Later than this, the breakpoints of the timer beside SPE would come too late for their samples.
constexpr uint64_t kSpeFlushNs = 20 * kMillisecondNs;
/// With many threads a flush is slow, and is given only this part of the time.
constexpr uint64_t kSpeFlushDivisor = 50;

}  // namespace

SpeRings::SpeRings(Kernel& kernel, const Plan& plan, const Target& target)
    : kernel_(kernel),
      plan_(plan),
      counter_(plan.spe_counters[0]),
      events_(kernel, plan.spe_counters, target),
      clock_(kernel) {}

int SpeRings::map(size_t pages) {
  unmap();
  if (const int error = events_.map(std::max<size_t>(pages / 4, 1))) return error;
  for (Ring& ring : events_.rings()) {
    // The driver takes no fewer.
    Cpu& cpu = cpus_.emplace_back(kernel_, ring, std::max<size_t>(pages, 2));
    if (const int error = cpu.packets.error()) {
      unmap();
      return error;
    }
    cpu.number = std::ranges::find(events_.members(), ring.fd(), &EventSet::Member::fd)->cpu;
    cpu.core = spe_core(read_midr(kernel_, cpu.number));
    for (const EventSet::Member& member : events_.members()) {
      const bool samples = plan_.spe_counters[member.counter].attr.sample_period != 0;
      if (samples && member.cpu == cpu.number) cpu.fds.push_back(member.fd);
    }
  }
  return 0;
}

void SpeRings::unmap() {
  cpus_.clear();
  events_.unmap();
}

std::vector<int> SpeRings::wakeup_fds() const {
  std::vector<int> fds;
  fds.reserve(cpus_.size());
  for (const Cpu& cpu : cpus_) fds.push_back(cpu.records.fd());
  return fds;
}

void SpeRings::start() {
  is_running_ = true;
  next_flush_ns_ = monotonic_ns() + kSpeFlushNs;
  if (counter_.attr.enable_on_exec != 0) return;
  // The switches come last, and must begin first.
  for (size_t i = plan_.spe_counters.size(); i-- > 0;) events_.set_enabled(i, true);
}

void SpeRings::stop() {
  is_running_ = false;
  for (size_t i = 0; i < plan_.spe_counters.size(); ++i) events_.set_enabled(i, false);
}

// The hardware keeps its packets until it is stopped, which a thread that never leaves its CPU may
// put off for minutes. Meanwhile the stream could not go on, or would name them by a later heap.
void SpeRings::flush() {
  const uint64_t began_ns = monotonic_ns();
  for (const Cpu& cpu : cpus_) {
    for (const int fd : cpu.fds) {
      kernel_.ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
      kernel_.ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    }
  }
  complete_ns_ = began_ns;
  next_flush_ns_ = began_ns + std::clamp(kSpeFlushDivisor * (monotonic_ns() - began_ns),
                                         kSpeFlushNs, kSecondNs / 2);
}

uint64_t SpeRings::drain(std::vector<Observation>& out) {
  const uint64_t now_ns = monotonic_ns();
  if (!is_running_) complete_ns_ = now_ns;
  if (is_running_ && now_ns >= next_flush_ns_) flush();
  // In this order, the records and the clock's readings cover every packet that is read.
  std::vector<uint64_t> heads;
  heads.reserve(cpus_.size());
  for (Cpu& cpu : cpus_) {
    heads.push_back(cpu.packets.head());
    read_records(cpu);
  }
  threads_.settle(true);
  clock_.read();
  for (size_t i = 0; i < cpus_.size(); ++i) read_packets(cpus_[i], heads[i], out);
  threads_.forget_before(complete_ns_ - kMillisecondNs);
  clock_.forget_before(complete_ns_ - kMillisecondNs);
  // A note is told whenever its text changes, so this one waits for the end.
  if (!is_running_) tally_.add_gap_ns(std::exchange(gap_ns_, 0));
  return complete_ns_;
}

void SpeRings::read_records(Cpu& cpu) {
  cpu.records.drain([&](std::string_view record) {
    const Trailer trailer = read_trailer(record, counter_.attr);
    threads_.notice(record, trailer);
    const uint32_t type = header_of(record).type;
    if (type == PERF_RECORD_LOST) lost_records_ += read_loss(record, trailer).count;
    if (type != PERF_RECORD_AUX) return;
    AuxRange range = read_aux_range(record, trailer);
    // Each thread, and each flush, finds the same full ring again.
    if (cpu.stopped_ns != 0) range.flags &= ~uint64_t{PERF_AUX_FLAG_TRUNCATED};
    if ((range.flags & PERF_AUX_FLAG_TRUNCATED) != 0) cpu.stopped_ns = trailer.time_ns;
    if ((range.flags & PERF_AUX_FLAG_PARTIAL) != 0) cpu.cuts.push_back(range.end);
    tally_.add_range(range.flags);
  });
}

void SpeRings::read_packets(Cpu& cpu, uint64_t head, std::vector<Observation>& out) {
  const uint64_t tail = cpu.packets.take(head, bytes_);
  // A full ring disables its events, and the kernel does not always say so.
  const bool was_full = bytes_.size() + SpeReader::kMaxRecordBytes > cpu.packets.size_bytes();
  if (was_full && cpu.stopped_ns == 0) tally_.add_range(PERF_AUX_FLAG_TRUNCATED);
  if (is_running_ && (was_full || cpu.stopped_ns != 0)) {
    for (const int fd : cpu.fds) kernel_.ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
  }
  if (cpu.stopped_ns != 0) gap_ns_ += monotonic_ns() - std::exchange(cpu.stopped_ns, 0);

  SpeReader reader(bytes_, tail, cpu.cuts);
  for (SpeRecord record; reader.next(record);) {
    std::optional<Sample> sample = spe_sample(record, cpu.core);
    if (!sample || !is_wanted(*sample)) continue;
    const std::optional<uint64_t> time_ns = record.ticks ? clock_.ns(*record.ticks) : std::nullopt;
    if (!time_ns) {
      ++mistimed_;
      continue;
    }
    sample->event = counter_.event;
    sample->time_ns = *time_ns;
    sample->cpu = cpu.number;
    sample->period = counter_.attr.sample_period;
    threads_.identify(*sample, record.context, true);
    tally_.add(*sample, cpu.core);
    out.emplace_back(RawSample{*sample});
  }
  damaged_ += reader.damaged() + (reader.rest().empty() ? 0 : 1);
  std::erase_if(cpu.cuts, [&](uint64_t cut) { return cut <= head; });
}

// A core may lack the filters.
bool SpeRings::is_wanted(const Sample& sample) const {
  const Event& event = plan_.events[counter_.event];
  return sample.latency >= event.latency_threshold &&
         (event.operation == Operation::kUnknown ||
          event.operation == DataSource(sample.data_src).operation());
}

void SpeRings::describe(Run& run) const {
  Event& event = run.events[counter_.event];
  event.lost.hardware += damaged_ + mistimed_;
  run.lost_side_band += lost_records_;
  tally_.describe(event, run.notes);
}

}  // namespace memprof::perf
