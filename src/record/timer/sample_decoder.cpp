#include "record/timer/sample_decoder.h"

#include <algorithm>
#include <utility>

#include "arch/host.h"

namespace memprof::record {
namespace {

void describe_access(Sample& sample, const arch::Access& access, uint64_t bias) {
  sample.flags |= kExactIp;
  sample.ip = access.ip + bias;
  sample.width = access.width;
  sample.data_src = DataSource::decoded(access.operation, access.locked).bits();
}

}  // namespace

void SampleDecoder::decode_precise(Sample& sample, const Event& event) {
  if ((sample.flags & kHasAddress) == 0) return;
  attribution_.place(sample, sample.addr);
  const bool faulted = event.source == Source::kFaults;
  if ((sample.flags & kKernelMode) != 0 || ((sample.flags & kExactIp) == 0 && !faulted)) return;
  const auto code = processes_.in_module(static_cast<uint32_t>(sample.pid), sample.ip);
  // A fault at the IP itself is the fetch of the instruction, not its access.
  if (!code || (faulted && sample.addr == sample.ip)) return;
  const CodeCache::Shape shape =
      instructions_.shape_at(sample.ip, *code, DataSource(sample.data_src).operation());
  sample.width = shape.width;
  if (shape.own_frame) sample.flags |= kOwnFrame | kOnStack;
  if (faulted && shape.operation != Operation::kUnknown) {
    sample.flags |= kExactIp;
    sample.data_src = DataSource::decoded(shape.operation, shape.locked).bits();
  }
}

bool SampleDecoder::decode_watched(RawSample& raw) {
  if (!raw.registers) return false;
  constexpr uint64_t kWatchedBytes = 8;
  Sample& sample = raw.sample;
  const uint64_t word = std::exchange(sample.addr, 0);
  const auto [arrivals, bias] = instructions_.arrivals_at(sample, arch::kWatchpointLanding);
  if (!arrivals) return false;
  for (const arch::Arrival& way : arrivals->ways) {
    for (const arch::Access& access : way.accesses) {
      if (access.operation == Operation::kPrefetch) continue;  // It trips no watchpoint.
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

std::optional<SampleDecoder::LostAddress> SampleDecoder::decode_interrupt(RawSample& raw,
                                                                          arch::Landing landing) {
  Sample& sample = raw.sample;
  const auto [arrivals, bias] = instructions_.arrivals_at(sample, landing);
  if (!arrivals) return std::nullopt;
  const auto [arrival, certain] = arrivals->choose(raw.registers->flags);
  if (arrival == nullptr || arrival->accesses.empty()) {
    sample.flags |= kNoAccess;
    return std::nullopt;
  }
  // The two ends of a copy take turns, so each gets half of its time.
  const std::vector<arch::Access>& accesses = arrival->accesses;
  const arch::Access& access = accesses[accesses.size() > 1 ? turn_++ % accesses.size() : 0];
  if (!certain && access.exact &&
      !is_mapped(sample, access, access.exact->evaluate(*raw.registers, bias))) {
    // That access would have faulted, so the thread came by another way.
    sample.flags |= kNoAccess;
    return std::nullopt;
  }
  if (!certain) sample.flags |= kInferred;
  describe_access(sample, access, bias);
  if (access.exact) {
    sample = attribution_.placed(raw, access, access.exact->evaluate(*raw.registers, bias));
  } else if (const auto next = next_address(raw, access, bias)) {
    sample = attribution_.placed(raw, access, *next);
    sample.flags |= kInferred;
  } else {
    return LostAddress{&access, bias};
  }
  return std::nullopt;
}

std::optional<uint64_t> SampleDecoder::next_address(const RawSample& raw,
                                                    const arch::Access& access, uint64_t bias) {
  if (access.next) {
    const uint64_t address = access.next->evaluate(*raw.registers, bias);
    if (is_mapped(raw.sample, access, address)) return address;
  }
  if (raw.later_ip != raw.sample.ip || access.thread_relative) return std::nullopt;
  // The agent ran ahead to find it, perhaps into a call on another object.
  if (access.base) {
    const auto own = attribution_.extent_at(static_cast<uint32_t>(raw.sample.pid),
                                            access.base->evaluate(*raw.registers, bias));
    if (own && !own->contains(raw.later_addr)) return std::nullopt;
  }
  return raw.later_addr;
}

void SampleDecoder::place_by_base(RawSample& raw, const arch::Access& access) {
  // What survives is a register and a displacement, so the load bias plays no part.
  const uint64_t base = access.base ? access.base->evaluate(*raw.registers, 0) : 0;
  if (access.base && is_mapped(raw.sample, access, base)) {
    raw.sample = attribution_.placed(raw, access, base);
    raw.sample.flags |= kInferred | kBaseOnly;
  } else if (access.thread_relative) {
    attribution_.place_thread_local(raw.sample, std::nullopt, 0);
  }
}

bool SampleDecoder::is_mapped(const Sample& sample, const arch::Access& access, uint64_t address) {
  const auto pid = static_cast<uint32_t>(sample.pid);
  // The agent may have told of a block before anyone has seen its mapping.
  return access.thread_relative || processes_.discover(pid, address, sample.time_ns) != nullptr ||
         attribution_.extent_at(pid, address);
}

}  // namespace memprof::record
