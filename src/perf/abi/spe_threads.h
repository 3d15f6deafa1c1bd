#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "model/sample.h"
#include "perf/abi/records.h"

namespace memprof::perf {

/// Whose an SPE sample is. Its record names the thread only for a privileged user, and never the
/// process. But each of the kernel's own records shows who was on a CPU at one moment.
class SpeThreads {
 public:
  /// Any of the kernel's records but a sample, in any order.
  void notice(std::string_view record, const Trailer& trailer);
  /// Call it between `notice` and `identify`. Without records of switches, threads come and go
  /// unseen.
  void settle(bool with_switches);
  /// Frees what samples from that moment on do not need.
  void forget_before(uint64_t time_ns);
  size_t size() const { return size_; }

  /// Sets the pid and tid of a sample that has its CPU and, if `is_timed`, its exact time. Each is
  /// kKernelPid if it cannot be known. `named` is the thread that the record or its ring names.
  void identify(Sample& sample, std::optional<uint32_t> named, bool is_timed) const;

 private:
  struct Sighting {
    enum class Kind : uint8_t { kArrives, kRuns, kLeaves, kAfterLoss };

    uint64_t time_ns = 0;
    uint32_t pid = 0;
    uint32_t tid = 0;
    Kind kind = Kind::kRuns;
  };

  void introduce(uint32_t pid, uint32_t tid, uint64_t time_ns);
  std::optional<uint32_t> process_of(uint32_t tid, uint64_t time_ns) const;
  const Sighting* on_cpu(uint32_t cpu, uint64_t time_ns) const;

  std::map<uint32_t, std::vector<Sighting>> by_cpu_;
  /// By thread, and the time from which it is that process's.
  std::map<std::pair<uint32_t, uint64_t>, uint32_t> processes_;
  size_t size_ = 0;
  bool with_switches_ = false;
};

}  // namespace memprof::perf
