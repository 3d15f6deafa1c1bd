#pragma once

#include <sys/types.h>

#include <vector>

#include "base/hash.h"
#include "record/sources/live_source.h"

namespace memprof::record {

/// What only /proc can tell: the threads and mappings that were there before any event could report
/// them, and the CPU time that no event samples. It is the last source of its set.
class ProcSource final : public LiveSource {
 public:
  struct Scope {
    std::vector<pid_t> pids;   ///< Empty means the whole system.
    bool are_running = false;  ///< As opposed to a program that is held before its exec.
    bool with_kernel = false;  ///< Kernel code is sampled too.
  };

  explicit ProcSource(Scope scope) : scope_(std::move(scope)) {}

  void describe(Run& run) override;
  void start() override;
  uint64_t drain(Delivery& out) override;

 private:
  /// Adds what the processes have spent in the kernel since the last call.
  void count_kernel_time();

  Scope scope_;
  bool is_drained_ = false;
  bool is_started_ = false;
  HashMap<pid_t, uint64_t> kernel_ns_by_pid_;
  uint64_t kernel_ns_ = 0;
};

}  // namespace memprof::record
