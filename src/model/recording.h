#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "model/access_trace.h"
#include "model/event.h"
#include "model/names.h"
#include "model/process.h"
#include "model/sample.h"
#include "model/work_region.h"

namespace memprof {

struct NumaNode {
  uint32_t id = 0;
  std::vector<uint32_t> cpus;

  bool operator==(const NumaNode&) const = default;
};

/// What a load takes on this machine when each level serves it. All 0 if it was not measured.
struct LevelLatencies {
  double l1_ns = 0;
  double l2_ns = 0;
  double l3_ns = 0;
  double memory_ns = 0;
  double memory_line_ns = 0;  ///< For each line of a sweep through memory by one thread.
  // For each line that these caches give to a sweep, and to independent loads that skip about.
  double l2_sweep_ns = 0;
  double l3_sweep_ns = 0;
  double l2_scattered_ns = 0;
  double l3_scattered_ns = 0;

  bool operator==(const LevelLatencies&) const = default;
};

/// Of the data caches that one core uses. Each is 0 if it is unknown.
struct CacheSizes {
  uint64_t l1_bytes = 0;
  uint64_t l2_bytes = 0;
  uint64_t l3_bytes = 0;
  uint32_t tlb_pages = 0;  ///< The small pages that its largest TLB holds.

  bool operator==(const CacheSizes&) const = default;
};

struct Machine {
  std::string host;
  std::string architecture;  ///< As uname gives it.
  std::string kernel;
  std::string cpu_model;
  uint32_t cpu_count = 0;
  std::vector<NumaNode> nodes;
  LevelLatencies latencies;
  uint32_t stated_line_bytes = 0;  ///< 0 in a perf.data, and in older recordings.
  uint32_t stated_page_bytes = 0;
  CacheSizes caches;
  std::vector<uint32_t> small_cpus;  ///< Those of a hybrid CPU's small cores.

  /// The sizes of a cache line and of the smallest page. Each is a power of two. No analysis
  /// handles lines of other sizes than these two.
  uint32_t line_bytes() const { return stated_line_bytes == 128 ? 128 : 64; }
  uint32_t page_bytes() const { return std::bit_floor(stated_page_bytes | 4096); }

  bool operator==(const Machine&) const = default;
};

/// Why a recording has no samples that have a cost.
enum class EmptyCause : uint8_t {
  kNone = 0,  ///< It has some, or its recorder did not say.
  kTooShort,
  kAsleep,
  kInKernel,
  kDelay,      ///< -D outlasted the run.
  kOtherCpus,  ///< Than those of -C.
  kChildren,   ///< Of an attached process, and older than the recording.
  kSetId,
  kFileCapabilities,
  kUnreadable,
  kHidden,   ///< By one of the last three, in a program that the first one started.
  kNoAgent,  ///< Under `signal`.
  kLowRate,
  kNoSuchEvent,
  kOtherOperation,  ///< Than that of -t.
  kPaused,
  kLost,
};

/// The run as a whole. It is small, and a recorder writes it anew as the counts change.
struct Run {
  Machine machine;
  std::vector<std::string> command;
  std::vector<Event> events;
  uint64_t start_ns = 0;  ///< On the samples' clock; no sample is earlier.
  uint64_t end_ns = 0;
  uint64_t unsampled_ns = 0;       ///< CPU time in the kernel that no event could see.
  uint64_t lost_side_band = 0;     ///< Mapping and task records that found the ring full.
  uint64_t lost_heap_events = 0;   ///< Allocations and releases that found the agent's ring full.
  uint64_t unfollowed_blocks = 0;  ///< Small, short-lived ones that the agent only counted.
  bool heap_tracked = false;       ///< The agent watched allocations.
  std::vector<std::string> notes;  ///< What a reader should know, such as a feature given up.
  EmptyCause why_empty = EmptyCause::kNone;
  std::vector<WorkRegion> regions;  ///< Only once the run has ended, as is the next.
  double work = 0;                  ///< Of the whole run, in its own units. 0 if it is not known.

  /// The hardware's, or else the source of the first event that says something about memory.
  Source source() const;
  bool has_fault_costs() const;
  bool has_work() const;
  /// Of all the events that have a cost.
  Losses losses() const;

  bool operator==(const Run&) const = default;
};

/// All of a recording but its samples.
struct Metadata {
  Run run;
  std::vector<TaskEvent> tasks;        ///< In time order.
  std::vector<Mapping> mappings;       ///< In time order. At equal times, tasks come first.
  std::vector<HugeRange> huge_ranges;  ///< Of large mappings that samples touched, where known.
  Names names;
  /// Of instructions that have samples, in no order. Equal keys recur after an exec or a reuse of a
  /// pid.
  std::vector<AccessTrace> traces;
  bool self_contained = false;        ///< If not, names must come from the binaries.
  std::vector<std::string> warnings;  ///< Damage that was found while opening.
};

/// A recording that is open for reading. Its samples come in independent chunks, in no promised
/// order: mappings have lifetimes, so any chunk can be resolved alone.
class Recording {
 public:
  virtual ~Recording() = default;

  virtual size_t chunk_count() const = 0;

  /// Fills `columns` of `batch` with a chunk of at most Batch::kMaxSamples samples. Each has an
  /// event within Run::events, and depths add up to the callers. Threads may call it at once.
  virtual void read_chunk(size_t index, ColumnSet columns, Batch& batch) const = 0;

  /// The time of a chunk's earliest sample, or an earlier one.
  virtual uint64_t earliest_ns(size_t index) const;

  Metadata metadata;
};

}  // namespace memprof
