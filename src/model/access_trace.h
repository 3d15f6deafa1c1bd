#pragma once

#include <cstdint>

namespace memprof {

/// The probe's clock may move in steps of 10 ns. So it can time a load that is this slow by itself,
/// and faster ones only on average.
inline constexpr double kSureMissNs = 45;

/// What the probe saw one load, store or prefetch do while it ran ahead of the program, summed over
/// its runs. None of it depends on timing. Pushes, pops and string instructions are not traced.
struct AccessTrace {
  /// The delay that `stall_cycles` assumes for a miss, which is about that of a third-level cache.
  static constexpr uint32_t kTrialMissCycles = 48;

  uint32_t pid = 0;
  uint64_t ip = 0;  ///< In the process, as in Sample::ip.
  /// The bit width of the size of the heap block that it touched, or 0 outside blocks. An
  /// instruction has a trace for each class.
  uint32_t size_class = 0;
  uint64_t executions = 0;
  uint64_t new_lines =
      0;  ///< Executions that touched a line which nothing had touched in that run.
  /// Executions after an earlier one in the same run. The rest are sums over these, each counted
  /// from that earlier one.
  uint64_t repeats = 0;
  uint64_t steps = 0;        ///< Instructions.
  uint64_t core_cycles = 0;  ///< What they would take if every access hit the first-level cache.
  uint64_t mispredictions = 0;
  uint64_t loop_lines = 0;  ///< New lines that any of them touched.
  /// Repeats whose address came from a chase: from a load, itself or another, whose own address
  /// depends on what it loaded before.
  uint64_t hops = 0;
  uint64_t strided = 0;  ///< Repeats that moved by `stride`.
  int64_t stride = 0;    ///< The commonest move in bytes; 0 for a fixed address.
  /// What the repeats would take beyond `core_cycles`, if each load that jumps to a new line were
  /// delayed by kTrialMissCycles.
  uint64_t stall_cycles = 0;

  bool operator==(const AccessTrace&) const = default;
};

}  // namespace memprof
