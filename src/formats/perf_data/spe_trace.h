#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/perf_data/header.h"
#include "perf/abi/spe_samples.h"
#include "perf/abi/spe_threads.h"

namespace memprof::formats {

/// The Arm SPE data of a perf.data. The packets stay in the file: opening reads them once to cut
/// them into chunks, and a chunk is decoded again whenever it is wanted.
class SpeTrace {
 public:
  // What the scan finds, in any order. A malformed record throws an Error.

  /// The words of an AUXTRACE_INFO record.
  void add_info(Cursor words);
  /// The body of a TIME_CONV record.
  void add_clock(Cursor body);
  /// The body of an AUXTRACE record, and as much of its data as the file has.
  void add_packets(Cursor body, int fd, PerfSection data);
  /// Any of the kernel's records but a sample.
  void add_kernel_record(std::string_view record, const perf::Trailer& trailer);
  /// The type of an SPE PMU, if AUXTRACE_INFO gave one.
  std::optional<uint32_t> pmu_type() const { return pmu_type_; }
  /// How many things it keeps.
  size_t size() const { return threads_.size() + pieces_; }

  /// Makes the chunks, and completes `run`, which has the header's events. Returns the number of
  /// damaged records.
  uint64_t finish(const PerfHeader& header, Run& run, const std::string& name);

  size_t chunk_count() const { return chunks_.size(); }
  uint64_t earliest_ns(size_t index) const { return chunks_[index].earliest_ns; }
  /// As Recording::read_chunk.
  void read_chunk(size_t index, ColumnSet columns, Batch& batch) const;

 private:
  /// From the counter's ticks to perf's clock.
  struct Clock {
    uint64_t shift = 0;
    uint64_t factor = 0;
    uint64_t zero_ns = 0;
    uint64_t first_ticks = 0;
    uint64_t mask = UINT64_MAX;

    uint64_t ns(uint64_t ticks) const;
  };

  /// Bytes of a ring, from `position` on.
  struct Stretch {
    int fd = -1;
    PerfSection data;
    uint64_t position = 0;
  };

  /// What an AUX record says: at that moment the hardware had written up to `end`.
  struct Range {
    uint64_t end = 0;
    uint64_t time_ns = 0;
    uint64_t flags = 0;
    uint64_t id = 0;
    uint32_t cpu = 0;
    uint32_t tid = 0;
  };

  /// Of a CPU or, with `perf record --per-thread`, of a thread.
  struct Ring {
    uint32_t cpu = kUnknownCpu;
    std::optional<uint32_t> tid;
    std::vector<Stretch> stretches;
    std::vector<Range> ranges;  ///< In the order of their ends, as are the cuts.
    std::vector<uint64_t> cuts;
    size_t event = 0;
    uint64_t period = 0;
    perf::SpeCore core = perf::SpeCore::kUnknown;
  };

  struct Chunk {
    const Ring* ring = nullptr;
    std::string begun;  ///< The start of a record, which goes before the stretch.
    Stretch stretch;
    /// Snapshots overlap. Records up to this time are in an earlier chunk.
    std::optional<uint64_t> seen_ticks;
    uint64_t earliest_ns = UINT64_MAX;
  };

  struct CpuInfo {
    uint64_t midr = 0;
    uint64_t least_period = 0;
  };

  /// What the one pass over the packets has found so far.
  struct Survey {
    std::map<size_t, perf::SpeTally> tallies;  ///< By event.
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    uint64_t damaged = 0;
    bool any_untimed = false;
  };

  void hand_out_ranges(Survey& survey, const PerfHeader& header, const Run& run, size_t event);
  void survey_ring(const Ring& ring, Survey& survey);
  /// Valid until this thread's next call.
  perf::SpeReader reader_of(const Chunk& chunk) const;
  /// Of the record that ends at `end`.
  std::optional<Sample> sample_of(const Chunk& chunk, const perf::SpeRecord& record,
                                  uint64_t end) const;

  std::optional<uint32_t> pmu_type_;
  std::map<uint64_t, CpuInfo> cpus_;
  std::optional<Clock> clock_;
  std::map<uint32_t, Ring> rings_;  ///< By perf's index.
  std::vector<Range> ranges_;       ///< Until their rings are known.
  perf::SpeThreads threads_;
  size_t pieces_ = 0;
  uint64_t last_record_ns_ = 0;
  bool any_switch_ = false;
  std::vector<Chunk> chunks_;
  std::string name_;
};

}  // namespace memprof::formats
