#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "model/data_source.h"

namespace memprof {

/// The bits of Sample::flags. They are stored in recordings, so each keeps its value.
enum SampleFlag : uint64_t {
  kKernelMode = 1 << 0,  ///< The instruction is the kernel's.
  kExactIp = 1 << 1,     ///< `ip` is the access itself, not somewhere after it.
  kHasAddress = 1 << 2,  ///< `addr` is valid.
  kInferred = 1 << 3,    ///< The access is deduced, or its address is from another execution.
  kNoAccess = 1 << 4,    ///< The instruction touches no memory.
  kBaseOnly = 1 << 5,    ///< `addr` lacks its index: it names the object, but not the cache line.
  kOwnFrame = 1 << 6,    ///< The access is to the stack frame of the sampled function.
  kOnStack = 1 << 7,     ///< The address is in the stack of the sampled thread.
  kGuestMode = 1 << 8,   ///< The instruction is a virtual machine's or a hypervisor's.
  kCutPath = 1 << 9,     ///< The outermost callers could not be found.
  kOwnTime = 1 << 10,    ///< The instruction is the agent's. It comes with kNoAccess.
};

inline constexpr uint64_t kUnknownCpu = 0xffffffff;
/// The pid of the kernel's own mappings, and of samples that do not say whose they are.
inline constexpr uint32_t kKernelPid = 0xffffffff;

/// One observation. A field that the source cannot know keeps its default.
struct Sample {
  uint64_t event = 0;  ///< Index into Metadata::events.
  uint64_t time_ns = 0;
  uint64_t pid = 0;
  uint64_t tid = 0;
  uint64_t cpu = kUnknownCpu;
  uint64_t flags = 0;
  uint64_t ip = 0;
  uint64_t addr = 0;
  uint64_t period = 1;
  uint64_t data_src = DataSource::kNothingKnown;
  uint64_t latency = 0;      ///< In Event::latency_unit. A probed latency is at least 1.
  uint64_t ins_latency = 0;  ///< Cycles.
  uint64_t phys_addr = 0;
  uint64_t skid_ip = 0;  ///< Where the interrupt arrived.
  uint64_t width = 0;    ///< Bytes accessed.
  uint64_t site = 0;     ///< The SiteId of the block that was live at `addr`.
  uint64_t block_offset = 0;
  uint64_t block_size = 0;
  uint64_t block_serial = 0;  ///< Tells apart the blocks that had one address at different times.
  uint64_t depth = 0;         ///< The number of callers that go with the sample.

  bool operator==(const Sample&) const = default;
};

/// A field of Sample, in the same order.
enum class Column : uint8_t {
  kEvent,
  kTime,
  kPid,
  kTid,
  kCpu,
  kFlags,
  kIp,
  kAddr,
  kPeriod,
  kDataSrc,
  kLatency,
  kInsLatency,
  kPhysAddr,
  kSkidIp,
  kWidth,
  kSite,
  kBlockOffset,
  kBlockSize,
  kBlockSerial,
  kDepth,
};
inline constexpr size_t kColumnCount = static_cast<size_t>(Column::kDepth) + 1;
static_assert(sizeof(Sample) == kColumnCount * sizeof(uint64_t));

/// What a column holds when the source does not fill it.
uint64_t default_value(Column column);

class ColumnSet {
 public:
  constexpr ColumnSet() = default;
  constexpr ColumnSet(std::initializer_list<Column> columns) {
    for (const Column column : columns) bits_ |= bit(column);
  }
  static constexpr ColumnSet all() { return ColumnSet((1U << kColumnCount) - 1); }

  constexpr bool has(Column column) const { return (bits_ & bit(column)) != 0; }
  constexpr ColumnSet operator|(ColumnSet other) const { return ColumnSet(bits_ | other.bits_); }

 private:
  constexpr explicit ColumnSet(uint32_t bits) : bits_(bits) {}
  static constexpr uint32_t bit(Column column) { return 1U << static_cast<unsigned>(column); }

  uint32_t bits_ = 0;
};

/// Samples as columns: the unit in which the stream moves. A column that nobody asked for is empty.
class Batch {
 public:
  static constexpr size_t kMaxSamples = 1 << 16;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  std::span<const uint64_t> operator[](Column column) const {
    return columns_[static_cast<size_t>(column)];
  }
  std::span<uint64_t> operator[](Column column) { return columns_[static_cast<size_t>(column)]; }

  /// The return addresses of every sample, innermost first, Sample::depth of them for each.
  /// They go with Column::kDepth.
  std::vector<uint64_t>& callers() { return callers_; }
  const std::vector<uint64_t>& callers() const { return callers_; }

  /// Makes `columns` `size` long, for the caller to fill, and empties the others and the callers.
  void reset(size_t size, ColumnSet columns);
  void clear() { reset(0, {}); }

  /// Appends to every column. The sample's depth is taken from `callers`.
  void push(const Sample& sample, std::span<const uint64_t> callers = {});
  /// Appends to every column, and no callers. It is quicker than pushing the samples one by one.
  void append(std::span<const Sample> samples);
  /// Both must have the same columns, unless this one is empty.
  void append(const Batch& other);
  /// Drops each sample whose entry in `wanted` is 0.
  void keep(std::span<const uint8_t> wanted);
  /// One row, with defaults for the columns that are empty.
  Sample at(size_t index) const;

 private:
  std::array<std::vector<uint64_t>, kColumnCount> columns_;
  std::vector<uint64_t> callers_;
  size_t size_ = 0;
};

}  // namespace memprof
