#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "model/observation.h"
#include "perf/plan/kernel.h"

namespace memprof::perf {

/// A debug register of one thread, armed for a few hits. The thread runs on and is not signalled.
class Breakpoint {
 public:
  enum class Kind : uint8_t {
    kExecute,  ///< A hit has the registers from before the instruction at the address.
    kWrite,    ///< Of 8 aligned bytes. A hit lands as arch::kWatchpointLanding says.
    kReadWrite,
  };

  /// Null if the thread has gone, has no register free, or the machine offers none.
  static std::unique_ptr<Breakpoint> arm(Kernel& kernel, pid_t tid, Kind kind, uint64_t address,
                                         uint32_t hits);
  ~Breakpoint();

  /// Appends the new hits, each with pid, tid, cpu, monotonic time, IP and registers.
  void drain(std::vector<RawSample>& out);

 private:
  struct State;
  explicit Breakpoint(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace memprof::perf
