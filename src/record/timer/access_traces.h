#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "model/access_trace.h"
#include "model/sample.h"

namespace memprof::record {

/// Adds up the traces of all probes, and keeps those of the instructions that have samples.
class AccessTraces {
 public:
  /// `trace` is of one probe.
  void add(const AccessTrace& trace);
  void note_sample(const Sample& sample);

  /// The process has ended, or is running another program.
  void close(uint32_t pid);
  void close_all();
  /// The traces of the processes that were closed since the last call.
  std::vector<AccessTrace> take_closed() { return std::exchange(closed_, {}); }
  /// Those of the other processes, so far.
  std::vector<AccessTrace> open() const;

 private:
  struct Sum {
    AccessTrace trace;
    /// The commonest strides, and how many repeats moved by each.
    std::vector<std::pair<int64_t, uint64_t>> strides;
  };
  struct Process {
    HashMap<std::pair<uint64_t, uint32_t>, Sum> sums;  ///< By IP and size class.
    HashSet<uint64_t> sampled;

    void append_traces(std::vector<AccessTrace>& out) const;
  };

  HashMap<uint32_t, Process> processes_;
  std::vector<AccessTrace> closed_;
};

}  // namespace memprof::record
