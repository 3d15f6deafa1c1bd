#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "agent/sampling/messages.h"
#include "agent/sampling/safe_pages.h"
#include "decode/run_ahead/memory.h"

namespace memprof::agent::sampling {

/// The program's memory as the interpreter reads it, with a stopwatch on the loads.
///
/// The interpreter makes the program's accesses in the program's order, so each load meets the
/// caches much as the real one will. Two things spoil that, and such loads are not timed:
///
///     interrupt        kWindow instructions on
///         |--------------------|---------------------------------------------->
///          the core has fetched  a line that has just missed is in the cache for the interpreter,
///          these lines already   but the program would still be waiting for it
class TimedMemory final : public run_ahead::Memory {
 public:
  /// More instructions than any core has in flight.
  static constexpr uint32_t kWindow = 640;

  /// Begins a run, in which loads are timed or not.
  void begin_run(bool timing);
  /// One more instruction has run.
  void advance() { ++step_; }

  std::span<const wire::TimedLoad> timed_loads() const { return {loads_.data(), load_count_}; }
  /// Whether there is no room for more, or the run only repeats loads that were timed enough.
  bool has_enough() const {
    return load_count_ == loads_.size() || step_ > last_timed_step_ + 2 * kWindow;
  }
  float hit_cycles() const { return hit_cycles_; }

  bool fetch(uint64_t address, void* out, size_t size) override;
  bool load(uint64_t ip, uint64_t address, void* out, size_t size) override;
  void touch(uint64_t address) override;

 private:
  /// A count for a cache line or an instruction, which lasts for one run.
  struct Tally {
    uint32_t tag = 0;
    uint32_t count = 0;
  };
  template <size_t Size>
  Tally& tally_of(std::array<Tally, Size>& table, uint64_t key);
  void measure(uint64_t ip, uint64_t address);

  SafePages pages_;
  bool timing_ = false;
  uint32_t run_ = 0;
  uint32_t step_ = 0;
  uint32_t last_timed_step_ = 0;
  float hit_cycles_ = 0;
  size_t load_count_ = 0;
  std::array<Tally, 2048> arrivals_;  ///< By line: the step from which the program surely has it.
  std::array<Tally, 512> progress_;   ///< By instruction.
  std::array<wire::TimedLoad, wire::kMaxProbedLoads> loads_;
};

}  // namespace memprof::agent::sampling
