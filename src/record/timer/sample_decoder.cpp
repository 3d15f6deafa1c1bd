#include "record/timer/sample_decoder.h"

#include <algorithm>
#include <utility>

namespace memprof::record {
namespace {

void describe_access(Sample& sample, const decode::Access& access, uint64_t bias) {
  sample.flags |= kExactIp;
  sample.ip = access.ip + bias;
  sample.width = access.width;
  sample.data_src = DataSource::decoded(access.operation, access.locked).bits();
}

}  // namespace

SampleDecoder::SampleDecoder(LiveProcesses& processes, Attribution& attribution,
                             perf::Kernel* kernel, Sink sink)
    : processes_(processes),
      attribution_(attribution),
      instructions_(processes),
      sink_(std::move(sink)) {
  if (kernel == nullptr) return;
  recovery_.emplace(*kernel, [this](RawSample& raw, const decode::Access& access,
                                    std::optional<uint64_t> address) {
    settle(raw, access, address);
    sink_(raw);
  });
}

void SampleDecoder::take(RawSample& raw, const Event& event) {
  Sample& sample = raw.sample;
  bool ready = true;
  if (event.role == Event::Role::kEvidence) {
    if (!raw.registers || !take_watched(raw)) return;
  } else if (raw.registers && samples_time(event.source)) {
    ready = take_interrupt(raw);
  } else if (!samples_time(event.source)) {
    take_precise(raw, event);
  }
  const uint64_t latency = cost_includes_latency(event) ? std::max<uint64_t>(sample.latency, 1) : 1;
  attribution_.touch_code(sample, raw.callers, sample.period * latency);
  if (ready) sink_(raw);
}

void SampleDecoder::take_precise(RawSample& raw, const Event& event) {
  Sample& sample = raw.sample;
  if ((sample.flags & kHasAddress) == 0) return;
  attribution_.place(sample, sample.addr);
  const bool faulted = event.source == Source::kFaults;
  if ((sample.flags & kKernelMode) != 0 || ((sample.flags & kExactIp) == 0 && !faulted)) return;
  const auto code = processes_.in_module(static_cast<uint32_t>(sample.pid), sample.ip);
  // A fault at the IP itself is the fetch of the instruction, not its access.
  if (!code || (faulted && sample.addr == sample.ip)) return;
  const InstructionCache::Shape shape = instructions_.shape_at(sample.ip, *code);
  sample.width = shape.width;
  if (shape.own_frame) sample.flags |= kOwnFrame | kOnStack;
  if (faulted && shape.operation != Operation::kUnknown) {
    sample.flags |= kExactIp;
    sample.data_src = DataSource::decoded(shape.operation, shape.locked).bits();
  }
}

bool SampleDecoder::take_watched(RawSample& raw) {
  constexpr uint64_t kWatchedBytes = 8;
  Sample& sample = raw.sample;
  const uint64_t word = std::exchange(sample.addr, 0);
  const auto [arrivals, bias] =
      instructions_.arrivals_at(static_cast<uint32_t>(sample.pid), sample.ip, sample.time_ns);
  if (!arrivals) return false;
  for (const decode::Arrival& way : arrivals->ways) {
    for (const decode::Access& access : way.accesses) {
      const bool known = access.exact && !access.thread_relative;
      const uint64_t address = known ? access.exact->evaluate(*raw.registers, bias) : word;
      if (address >= word + kWatchedBytes || address + access.width <= word) continue;
      describe_access(sample, access, bias);
      if (!known) sample.flags |= kInferred;
      attribution_.place(sample, address);
      return true;
    }
  }
  return false;
}

bool SampleDecoder::take_interrupt(RawSample& raw) {
  Sample& sample = raw.sample;
  const auto [arrivals, bias] =
      instructions_.arrivals_at(static_cast<uint32_t>(sample.pid), sample.ip, sample.time_ns);
  if (!arrivals) return true;
  const auto [arrival, certain] = arrivals->choose(raw.registers->flags);
  if (arrival == nullptr || arrival->accesses.empty()) {
    sample.flags |= kNoAccess;
    return true;
  }
  // The two ends of a copy take turns, so each gets half of its time.
  const std::vector<decode::Access>& accesses = arrival->accesses;
  const decode::Access& access = accesses[accesses.size() > 1 ? turn_++ % accesses.size() : 0];
  if (!certain && access.exact &&
      !is_mapped(sample, access, access.exact->evaluate(*raw.registers, bias))) {
    // That access would have faulted, so the thread came by another way.
    sample.flags |= kNoAccess;
    return true;
  }
  if (!certain) sample.flags |= kInferred;
  describe_access(sample, access, bias);
  return find_address(raw, access, bias);
}

bool SampleDecoder::find_address(RawSample& raw, const decode::Access& access, uint64_t bias) {
  if (access.exact) {
    place(raw, access, access.exact->evaluate(*raw.registers, bias));
    return true;
  }
  std::optional<uint64_t> later;
  if (access.next) {
    later = access.next->evaluate(*raw.registers, bias);
    if (!is_mapped(raw.sample, access, *later)) later.reset();
  }
  if (!later && raw.later_ip == raw.sample.ip && !access.thread_relative) later = raw.later_addr;
  if (!later && recovery_ && access.before) {
    recovery_->add(raw, access, bias);
    return false;
  }
  settle(raw, access, later);
  return true;
}

void SampleDecoder::settle(RawSample& raw, const decode::Access& access,
                           std::optional<uint64_t> address) {
  if (!address && access.base) {
    // What survives is a register and a displacement, so the load bias plays no part.
    const uint64_t base = access.base->evaluate(*raw.registers, 0);
    if (is_mapped(raw.sample, access, base)) {
      address = base;
      raw.sample.flags |= kBaseOnly;
    }
  }
  if (address) {
    raw.sample.flags |= kInferred;
    place(raw, access, *address);
  } else if (access.thread_relative) {
    attribution_.place_thread_local(raw.sample, std::nullopt, 0);
  }
}

void SampleDecoder::place(RawSample& raw, const decode::Access& access, uint64_t address) {
  Sample& sample = raw.sample;
  if (access.thread_relative) {
    attribution_.place_thread_local(sample, address, raw.thread_pointer);
    return;
  }
  attribution_.place(sample, address);

  constexpr uint64_t kRedZoneBytes = 128;
  constexpr uint64_t kUsualStackBytes = 8 << 20;
  const uint64_t top = raw.registers->general[Registers::kStackPointer] - kRedZoneBytes;
  const spaces::Region* region = processes_.find(static_cast<uint32_t>(sample.pid), address);
  const bool above_top =
      region != nullptr && region->contains(top) && address - top < kUsualStackBytes;
  if (access.own_frame && address - top < kUsualStackBytes) sample.flags |= kOwnFrame | kOnStack;
  if (above_top && sample.site == 0) sample.flags |= kOnStack;
}

bool SampleDecoder::is_mapped(const Sample& sample, const decode::Access& access,
                              uint64_t address) {
  return access.thread_relative ||
         processes_.discover(static_cast<uint32_t>(sample.pid), address, sample.time_ns) != nullptr;
}

void SampleDecoder::poll(uint64_t now_ns, std::vector<Observation>& hits) {
  if (recovery_) recovery_->poll(now_ns, hits);
}

void SampleDecoder::finish() {
  if (recovery_) recovery_->give_up_all();
}

}  // namespace memprof::record
