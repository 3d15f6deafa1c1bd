#pragma once

#include <functional>
#include <optional>

#include "record/stream/attribution.h"
#include "record/timer/address_recovery.h"
#include "record/timer/instruction_cache.h"

namespace memprof::record {

/// Turns what a source observed into an access: its instruction, its address and its block.
class SampleDecoder {
 public:
  using Sink = std::function<void(const RawSample&)>;

  /// `kernel` provides breakpoints, and is null where perf events are closed to us.
  SampleDecoder(LiveProcesses& processes, Attribution& attribution, perf::Kernel* kernel,
                Sink sink);

  /// The sample reaches the sink at once, or when its address has been recovered.
  void take(RawSample& raw, const Event& event);
  /// Starts to fetch what taking this sample will need.
  void expect(const Sample& sample) const { instructions_.expect_shape_at(sample.ip); }
  void take_hit(const RawSample& hit) { recovery_->take_hit(hit); }

  void poll(uint64_t now_ns, std::vector<Observation>& hits);
  void forget_generated_code() { instructions_.forget_generated_code(); }
  void finish();

 private:
  void take_precise(RawSample& raw, const Event& event);
  /// Returns false if the access that hit the watchpoint cannot be told.
  bool take_watched(RawSample& raw);
  /// Returns false if the sample has gone to wait for its address.
  bool take_interrupt(RawSample& raw);
  bool find_address(RawSample& raw, const decode::Access& access, uint64_t bias);
  /// Sets `address`, or failing that the base of the access, if there is memory there.
  void settle(RawSample& raw, const decode::Access& access, std::optional<uint64_t> address);
  void place(RawSample& raw, const decode::Access& access, uint64_t address);
  bool is_mapped(const Sample& sample, const decode::Access& access, uint64_t address);

  LiveProcesses& processes_;
  Attribution& attribution_;
  InstructionCache instructions_;
  std::optional<AddressRecovery> recovery_;
  Sink sink_;
  size_t turn_ = 0;
};

}  // namespace memprof::record
