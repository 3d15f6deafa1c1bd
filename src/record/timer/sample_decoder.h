#pragma once

#include <cstdint>
#include <optional>

#include "record/attribution/attribution.h"
#include "record/timer/code_cache.h"

namespace memprof::record {

/// Turns what a source observed into an access: its instruction, its address and its block.
/// Each sample is decoded at its own moment.
class SampleDecoder {
 public:
  /// An access whose address the sample's registers no longer hold.
  struct LostAddress {
    const arch::Access* access = nullptr;  ///< Valid until `forget_generated_code`.
    uint64_t bias = 0;
  };

  SampleDecoder(LiveProcesses& processes, Attribution& attribution)
      : processes_(processes), attribution_(attribution), instructions_(processes) {}

  /// For a sample that has its address from the kernel, if it has one at all.
  void decode_precise(Sample& sample, const Event& event);
  /// For a timer's sample, which has the registers from where its interrupt landed.
  std::optional<LostAddress> decode_interrupt(RawSample& raw, arch::Landing landing);
  /// Places a sample with a lost address by what survives of that, where no breakpoint can help.
  void place_by_base(RawSample& raw, const arch::Access& access);
  /// For a watchpoint's hit, which has the watched word as its address. Returns false if the access
  /// cannot be told.
  bool decode_watched(RawSample& raw);

  /// Starts to fetch what decoding this sample will need.
  void expect(const Sample& sample) const { instructions_.expect_shape_at(sample.ip); }
  void forget_generated_code() { instructions_.forget_generated_code(); }

 private:
  /// The address of the access's next execution, if the sample tells it.
  std::optional<uint64_t> next_address(const RawSample& raw, const arch::Access& access,
                                       uint64_t bias);
  bool is_mapped(const Sample& sample, const arch::Access& access, uint64_t address);

  LiveProcesses& processes_;
  Attribution& attribution_;
  CodeCache instructions_;
  size_t turn_ = 0;
};

}  // namespace memprof::record
