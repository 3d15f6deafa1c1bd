#include "perf/abi/spe_samples.h"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/core.h>

#include "base/text.h"

namespace memprof::perf {
namespace {

/// The bits of the events packet.
enum SpeEventBit : uint64_t {
  kSpeRetired = 1 << 1,
  kSpeL1Access = 1 << 2,
  kSpeL1Refill = 1 << 3,
  kSpeTlbAccess = 1 << 4,
  kSpeTlbWalk = 1 << 5,
  kSpeLastLevelAccess = 1 << 8,
  kSpeLastLevelMiss = 1 << 9,
  kSpeRemote = 1 << 10,
  kSpeL2Access = 1 << 19,
  kSpeL2Miss = 1 << 20,
};

// The level and snoop fields of a data source.
constexpr uint64_t kSpeHit = PERF_MEM_S(LVL, HIT);
constexpr uint64_t kSpeMiss = PERF_MEM_S(LVL, MISS);
constexpr uint64_t kSpeL1 = PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1);
constexpr uint64_t kSpeL2 = PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, L2);
constexpr uint64_t kSpeL3 = PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3);
constexpr uint64_t kSpeRam = PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM);
constexpr uint64_t kSpeIo = PERF_MEM_S(LVL, IO) | PERF_MEM_S(LVLNUM, IO);
constexpr uint64_t kSpeNoLevel = PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA);
constexpr uint64_t kSpeFar = PERF_MEM_S(REMOTE, REMOTE);
constexpr uint64_t kSpeFarCache = kSpeFar | PERF_MEM_S(LVLNUM, ANY_CACHE);
constexpr uint64_t kSpeFarRam = kSpeFar | PERF_MEM_S(LVL, REM_RAM1) | PERF_MEM_S(LVLNUM, RAM);
constexpr uint64_t kSpeAlone = PERF_MEM_S(SNOOP, NONE);
constexpr uint64_t kSpeSnoopHit = PERF_MEM_S(SNOOP, HIT);
constexpr uint64_t kSpeHitm = PERF_MEM_S(SNOOP, HITM);
constexpr uint64_t kSpePeer = PERF_MEM_S(SNOOPX, PEER);
constexpr uint64_t kSpeNoSnoop = PERF_MEM_S(SNOOP, NA);

struct SpeSourceCode {
  uint64_t code;
  uint64_t meaning;
};

constexpr auto kArmSources = std::to_array<SpeSourceCode>({
    {0, kSpeL1 | kSpeHit | kSpeAlone},
    {8, kSpeL2 | kSpeHit | kSpeAlone},
    {9, kSpeL2 | kSpeHit | kSpePeer},
    {10, kSpeL3 | kSpeHit | kSpePeer},
    {11, kSpeL3 | kSpeHit | kSpeSnoopHit},
    {12, kSpeL3 | kSpeHit | kSpePeer},
    {13, kSpeNoLevel | kSpeFar | kSpePeer},
    {14, kSpeRam | kSpeHit | kSpeAlone},
});

constexpr auto kAmpereOneSources = std::to_array<SpeSourceCode>({
    {0, kSpeL2 | kSpeHit | kSpePeer},
    {3, kSpeL3 | kSpeHit | kSpeSnoopHit},
    {5, kSpeNoLevel | kSpeFar | kSpePeer},
    {7, kSpeRam | kSpeHit | kSpeAlone},
    {8, kSpeL1 | kSpeHit | kSpeAlone},
    {9, kSpeL2 | kSpeHit | kSpeAlone},
});

// A load counts as a HITM or as one from a peer, never as both. A HITM in L2 is not counted.
constexpr auto kHiSiliconSources = std::to_array<SpeSourceCode>({
    {0, kSpeL2 | kSpeHit | kSpePeer},
    {1, kSpeL2 | kSpeHit | kSpePeer | kSpeHitm},
    {2, kSpeL3 | kSpeHit | kSpeSnoopHit},
    {3, kSpeL3 | kSpeHit | kSpeHitm},
    {4, kSpeL3 | kSpeHit | kSpePeer},
    {5, kSpeL3 | kSpeHit | kSpeHitm},
    {6, kSpeFarCache | kSpeHit | kSpePeer},
    {7, kSpeFarCache | kSpeHit | kSpeHitm},
    {8, kSpeRam | kSpeHit | kSpeAlone},
    {9, kSpeFarRam | kSpeHit | kSpeAlone},
    {13, kSpeIo | kSpeHit | kSpeAlone},
    {16, kSpeL2 | kSpeHit | kSpeAlone},
    {17, kSpeL2 | kSpeHit | kSpeHitm},
    {18, kSpeL1 | kSpeHit | kSpeAlone},
});

std::span<const SpeSourceCode> spe_source_codes(SpeCore core) {
  if (core == SpeCore::kArm) return kArmSources;
  if (core == SpeCore::kAmpereOne) return kAmpereOneSources;
  if (core == SpeCore::kHiSilicon) return kHiSiliconSources;
  return {};
}

/// The outermost cache that the access is known to have reached.
uint64_t spe_level_by_events(uint64_t events) {
  const auto outcome = [&](uint64_t miss) { return (events & miss) != 0 ? kSpeMiss : kSpeHit; };
  if ((events & (kSpeLastLevelAccess | kSpeLastLevelMiss)) != 0) {
    return kSpeL3 | outcome(kSpeLastLevelMiss);
  }
  if ((events & (kSpeL2Access | kSpeL2Miss)) != 0) return kSpeL2 | outcome(kSpeL2Miss);
  if ((events & (kSpeL1Access | kSpeL1Refill)) != 0) return kSpeL1 | outcome(kSpeL1Refill);
  return kSpeNoLevel;
}

uint64_t spe_level_and_snoop(const SpeRecord& record, SpeCore core, bool stores) {
  // The cores whose codes are known give them for loads alone.
  if (stores && core != SpeCore::kUnknown) return kSpeNoLevel | kSpeNoSnoop;
  for (const auto& [code, meaning] : spe_source_codes(core)) {
    if (record.source == code) return meaning;
  }
  const uint64_t events = record.events.value_or(0);
  return spe_level_by_events(events) | ((events & kSpeRemote) != 0 ? kSpeFar : 0) | kSpeNoSnoop;
}

uint64_t spe_tlb(uint64_t events) {
  if ((events & kSpeTlbWalk) != 0) return PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS);
  // The core does not say which of its TLBs had the page.
  constexpr uint64_t kEither = PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, HIT);
  return (events & kSpeTlbAccess) != 0 ? kEither : PERF_MEM_S(TLB, NA);
}

uint64_t spe_data_source(const SpeRecord& record, SpeCore core) {
  constexpr uint8_t kAtomicOrExclusive = 0x0c;
  const uint8_t access = *record.access;
  const bool stores = (access & 1) != 0;
  const bool is_extended = (access & 0xe2) == 0x02;
  const bool locked = is_extended && (access & kAtomicOrExclusive) != 0;
  return (stores ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD)) |
         spe_level_and_snoop(record, core, stores) | (locked ? PERF_MEM_S(LOCK, LOCKED) : 0) |
         spe_tlb(record.events.value_or(0));
}

/// A packet has 56 bits of an address. Above them are flags, or the pointer's tag.
constexpr uint64_t kSpeAddressBits = (uint64_t{1} << 56) - 1;

uint64_t spe_virtual_address(uint64_t payload) {
  const bool is_kernels = (payload >> 55 & 1) != 0;
  return is_kernels ? payload | ~kSpeAddressBits : payload & kSpeAddressBits;
}

}  // namespace

SpeCore spe_core(uint64_t midr) {
  // The implementer, and then the part.
  static constexpr auto kWithArmsCodes = std::to_array<uint64_t>(
      {0x41d0c, 0x41d40, 0x41d44, 0x41d49, 0x41d4b, 0x41d4c, 0x41d4d, 0x41d4e, 0x41d4f, 0x41d81,
       0x41d82, 0x41d84, 0x41d85, 0x41d87, 0x41d89, 0x4e010, 0x6dd49});
  const uint64_t design = (midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff);
  if (design == 0xc0ac4) return SpeCore::kAmpereOne;
  if (design == 0x48d06) return SpeCore::kHiSilicon;
  return std::ranges::binary_search(kWithArmsCodes, design) ? SpeCore::kArm : SpeCore::kUnknown;
}

Event spe_event(const perf_event_attr& attr, std::string name) {
  const bool loads = (attr.config >> 33 & 1) != 0;
  const bool stores = (attr.config >> 34 & 1) != 0;
  const Operation only = loads ? Operation::kLoad : Operation::kStore;
  return {.name = std::move(name),
          .source = Source::kSpe,
          .operation = loads != stores ? only : Operation::kUnknown,
          .latency_unit = LatencyUnit::kCycles,
          .latency_threshold = static_cast<uint32_t>(attr.config2 & 0xffff),
          .has_addresses = true,
          .has_data_source = true,
          .has_phys_addresses = (attr.config >> 1 & 1) != 0,
          .has_kernel = attr.exclude_kernel == 0,
          .attr_type = attr.type,
          .attr_config = attr.config,
          .attr_config1 = attr.config1};
}

uint64_t spe_period(uint64_t wanted, uint64_t least) {
  constexpr uint64_t kStep = 256;
  return std::clamp<uint64_t>(std::max(wanted, least), kStep, UINT32_MAX) / kStep * kStep;
}

std::optional<Sample> spe_sample(const SpeRecord& record, SpeCore core) {
  const bool retired = (record.events.value_or(kSpeRetired) & kSpeRetired) != 0;
  if (!record.access || !record.pc || !retired) return std::nullopt;
  const bool in_kernel = (*record.pc >> 61 & 3) != 0;
  Sample sample = {.flags = kExactIp,
                   .ip = spe_virtual_address(*record.pc),
                   .addr = spe_virtual_address(record.address.value_or(0)),
                   .data_src = spe_data_source(record, core),
                   .latency = record.latency,
                   .phys_addr = record.physical_address.value_or(0) & kSpeAddressBits};
  if (in_kernel) sample.flags |= kKernelMode;
  if (sample.addr != 0) sample.flags |= kHasAddress;
  return sample;
}

void SpeTally::add(const Sample& sample, SpeCore core) {
  longest_latency_ = std::max(longest_latency_, sample.latency);
  any_sample_ = true;
  any_physical_ |= sample.phys_addr != 0;
  any_unknown_core_ |= core == SpeCore::kUnknown;
  any_unknown_process_ |= sample.pid == kKernelPid && (sample.flags & kKernelMode) == 0;
}

void SpeTally::add_range(uint64_t flags) {
  if ((flags & PERF_AUX_FLAG_TRUNCATED) != 0) ++lost_.gaps;
  if ((flags & PERF_AUX_FLAG_PARTIAL) != 0) ++lost_.ring;
  if ((flags & PERF_AUX_FLAG_COLLISION) != 0) ++lost_.collisions;
}

void SpeTally::describe(Event& event, std::vector<std::string>& notes) const {
  const auto note = [&](std::string text) {
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
  };
  event.lost += lost_;
  if (gap_ns_ != 0) {
    note(fmt::format("SPE's gaps last up to {} in all",
                     format_duration(static_cast<double>(gap_ns_))));
  }
  if (!any_sample_) return;
  if (longest_latency_ == 0) event.latency_unit = LatencyUnit::kNone;
  event.has_phys_addresses = any_physical_;
  // The counter has 12 or 16 bits.
  if (longest_latency_ == 0xfff || longest_latency_ == 0xffff) {
    note(fmt::format("SPE counts no further than {} cycles, so that latency means at least as many",
                     longest_latency_));
  }
  if (any_unknown_core_) {
    note(
        "this core's codes for SPE's data sources are not known, so a level says only which cache "
        "hit or missed, and there is no snoop state");
  }
  if (any_unknown_process_) {
    note(
        "the process of some SPE samples is not known, so they have no names; that takes context "
        "packets, or timestamps and every record of a context switch");
  }
}

}  // namespace memprof::perf
