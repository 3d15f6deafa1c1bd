#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/event.h"
#include "model/observation.h"
#include "perf/abi/records.h"

namespace memprof::perf {

/// The `sample_regs_user` from which SampleView::registers() is made.
uint64_t general_register_mask();

/// Where the fields of a SAMPLE record start, in bytes from its header. 0 means absent.
struct SampleOffsets {
  uint16_t ip = 0;
  uint16_t thread = 0;
  uint16_t time = 0;
  uint16_t addr = 0;
  uint16_t cpu = 0;
  uint16_t period = 0;
  uint16_t chain = 0;
  uint16_t registers = 0;
  uint16_t stack = 0;
  uint16_t weight = 0;
  uint16_t data_src = 0;
  uint16_t phys_addr = 0;
  uint16_t page_bytes = 0;
};

/// The layout of one event's SAMPLE records, and what they mean.
class SampleFormat {
 public:
  /// Its samples will carry `event_index`.
  SampleFormat(const perf_event_attr& attr, const Event& event, uint64_t event_index);

  /// The offsets in `record`: the format's own if they never vary, or else `scratch`, filled in.
  /// Null if the record is too short for its fields.
  const SampleOffsets* locate(std::string_view record, SampleOffsets& scratch) const {
    if (record.size() < fixed_bytes_) return nullptr;
    if (!varies_) return &offsets_;
    scratch = offsets_;
    return walk_tail(record, scratch) <= record.size() ? &scratch : nullptr;
  }

  const perf_event_attr& attr() const { return attr_; }
  uint64_t event_index() const { return event_index_; }

 private:
  friend class SampleView;

  /// Sets the offsets of the fields after the period, and returns where the last one ends.
  uint64_t walk_tail(std::string_view record, SampleOffsets& offsets) const;

  perf_event_attr attr_;
  uint64_t event_index_;
  SampleOffsets offsets_;
  uint64_t fixed_bytes_ = 0;
  bool varies_ = false;
  uint64_t default_period_;
  uint64_t least_period_;
  Operation operation_;
  bool event_decides_operation_;  ///< Many kernels call the stores of Intel's small cores loads.
  bool has_addresses_;
  bool has_skid_;
  bool samples_every_instruction_;  ///< So that one without an operation touches no memory.
  bool split_weight_;
  bool registers_are_for_stack_;  ///< And not for finding the address, which the sample has.
};

/// One SAMPLE record, whose fields are read only when asked for.
class SampleView {
 public:
  SampleView() = default;
  /// `offsets` is what `format.locate` gave for the record. All three must outlive the view.
  SampleView(const char* record, const SampleFormat& format, const SampleOffsets& offsets)
      : record_(record), format_(&format), at_(&offsets) {}

  uint64_t event() const { return format_->event_index_; }
  uint64_t time_ns() const { return field(at_->time); }
  uint64_t pid() const { return static_cast<uint32_t>(field(at_->thread, ~0ULL)); }
  uint64_t tid() const { return field(at_->thread, ~0ULL) >> 32; }
  uint64_t cpu() const { return static_cast<uint32_t>(field(at_->cpu, kUnknownCpu)); }
  /// The word beside the CPU, which the kernel leaves 0.
  uint64_t spare() const { return field(at_->cpu) >> 32; }
  uint64_t ip() const { return field(at_->ip); }
  uint64_t addr() const { return format_->has_addresses_ ? field(at_->addr) : 0; }
  uint64_t period() const {
    return std::max(field(at_->period, format_->default_period_), format_->least_period_);
  }
  uint64_t phys_addr() const { return field(at_->phys_addr); }

  uint64_t latency() const {
    const uint64_t weight = field(at_->weight);
    return format_->split_weight_ ? static_cast<uint32_t>(weight) : weight;
  }
  uint64_t ins_latency() const {
    return format_->split_weight_ ? static_cast<uint16_t>(field(at_->weight) >> 32) : 0;
  }

  /// With what the kernel leaves out or gets wrong put right.
  uint64_t data_src() const {
    constexpr uint64_t kNearCache = PERF_MEM_S(LVL, REM_CCE1);
    constexpr uint64_t kDistance = PERF_MEM_S(REMOTE, REMOTE) | uint64_t{7} << PERF_MEM_HOPS_SHIFT;
    uint64_t bits = field(at_->data_src, DataSource::kNothingKnown);
    // Linux 6.1 has only this flag for what IBS finds in another cache of the same node.
    if (format_->samples_every_instruction_ && (bits & (kNearCache | kDistance)) == kNearCache) {
      bits |= PERF_MEM_S(HOPS, 0);
    }
    const bool unknown = (bits & DataSource::kOperationBits) <= PERF_MEM_OP_NA;
    return unknown || format_->event_decides_operation_
               ? DataSource(bits).with(format_->operation_).bits()
               : bits;
  }

  uint64_t flags() const {
    const uint16_t misc = load<perf_event_header>(record_).misc;
    const int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t flags = 0;
    if (mode == PERF_RECORD_MISC_KERNEL) flags |= kKernelMode;
    if (mode > PERF_RECORD_MISC_USER) flags |= kGuestMode;
    if ((misc & PERF_RECORD_MISC_EXACT_IP) != 0) flags |= kExactIp;
    if (addr() != 0) return flags | kHasAddress;
    const bool idle = format_->samples_every_instruction_ &&
                      (data_src() & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)) == 0;
    return idle ? flags | kNoAccess : flags;
  }

  bool has_chain() const { return at_->chain != 0; }
  uint64_t skid_ip() const { return format_->has_skid_ ? chain_start() : 0; }
  /// Appends the return addresses, innermost first, and returns their number.
  uint64_t append_callers(std::vector<uint64_t>& out) const;
  std::optional<Registers> registers() const;
  /// Every field.
  RawSample raw() const;

 private:
  uint64_t field(uint16_t offset, uint64_t otherwise = 0) const {
    return offset != 0 ? load<uint64_t>(record_ + offset) : otherwise;
  }
  uint64_t chain_start() const;
  uint64_t interrupted_user_ip() const;
  std::string_view stack_bytes() const;
  uint64_t chain_entry(uint64_t index) const {
    return load<uint64_t>(record_ + at_->chain + 8 * (index + 1));
  }

  const char* record_ = nullptr;
  const SampleFormat* format_ = nullptr;
  const SampleOffsets* at_ = nullptr;
};

}  // namespace memprof::perf
