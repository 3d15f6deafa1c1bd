#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "record/sources/live_source.h"
#include "system/process_status.h"

namespace memprof::record {

/// What only /proc can tell: the threads and mappings that were there before any event could report
/// them, and what the processes have used. It is the last source of its set.
class ProcSource final : public LiveSource {
 public:
  struct Scope {
    std::vector<pid_t> pids;   ///< Empty means the whole system.
    bool are_running = false;  ///< As opposed to a program that is held before its exec.
    bool with_kernel = false;  ///< Kernel code is sampled too.
    /// If no other source samples page faults: the index that an event for their total will have.
    std::optional<uint64_t> fault_event;
  };

  /// Between `start` and `stop`.
  struct Usage : system::CpuUsage {
    bool is_started = false;
    uint64_t elapsed_ns = 0;
    bool has_unsampled_children = false;  ///< They were there before the recording.
  };

  explicit ProcSource(Scope scope) : scope_(std::move(scope)), totals_(scope_.pids.size() + 1) {}

  /// As of the last `describe` or `stop`.
  const Usage& usage() const { return usage_; }

  void describe(Run& run) override;
  void start() override;
  void stop() override;
  uint64_t drain(Delivery& out) override;

 private:
  void add_running(std::vector<Observation>& out) const;
  /// Adds what has been used since the last call.
  void measure();

  Scope scope_;
  bool is_drained_ = false;
  bool is_measuring_ = false;
  uint64_t measured_ns_ = 0;
  std::vector<system::CpuUsage> totals_;  ///< For each pid, and last for the system.
  Usage usage_;
  uint64_t delivered_faults_ = 0;
};

}  // namespace memprof::record
