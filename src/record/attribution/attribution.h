#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/access.h"
#include "model/observation.h"
#include "record/attribution/live_processes.h"
#include "record/heap/heaps.h"

namespace memprof::record {

/// The memory of one heap block or one global variable.
struct Extent {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t serial = 0;  ///< The block's, or 0 for a variable.

  bool contains(uint64_t address) const { return address - start < size; }
  bool operator==(const Extent&) const = default;
};

/// Ties samples to the blocks that they touch, and gathers the names that the file will need.
/// It sees the processes and the heaps at the moment that they have reached. A sample from an
/// earlier moment gets a block only if the block was there at that moment too.
class Attribution {
 public:
  Attribution(LiveProcesses& processes, Heaps& heaps, const std::vector<std::string>& wrappers);

  /// Gives the sample an address, and the block that lies there.
  void place(Sample& sample, uint64_t address);
  /// The same for an offset from the thread pointer. Either may be unknown; the pointer is then 0.
  void place_thread_local(Sample& sample, std::optional<uint64_t> offset, uint64_t thread_pointer);
  /// A timer's sample, placed at what a formula of its access gave, which may be in thread-local
  /// storage or on the thread's stack.
  Sample placed(const RawSample& raw, const arch::Access& access, uint64_t address);

  /// The block or variable around an address. This and the next three count as no touch.
  std::optional<Extent> extent_at(uint32_t pid, uint64_t address);
  /// Whether what `extent_at` has just given, be it nothing, was already so at an earlier moment.
  bool held_since(uint32_t pid, const std::optional<Extent>& extent, uint64_t time_ns) const;
  /// A number, not 0, that is equal for the addresses of one allocation site, variable or mapping.
  uint64_t object_at(uint32_t pid, uint64_t address);
  /// The same for a sample that has been placed; 0 if it has no address.
  uint64_t object_of(const Sample& sample);

  /// Where a placed sample's block came from, if it is so small that the agent may skip its like.
  const BlockOrigin* origin_of_small_block(const Sample& sample);

  /// Notes the code that a sample refers to.
  void touch_code(const Sample& sample, std::span<const uint64_t> callers, uint64_t cost);

  /// Call before any mapping or task changes, while the new origins' code is still mapped.
  void resolve_new_origins();

  /// Calls `mark` for each new origin whose frames beyond some index need not be walked again.
  void shorten_stacks(const std::function<void(const BlockOrigin&, size_t)>& mark);

  Names take_symbols() { return namer_.take_symbols(); }
  Names finish();

 private:
  struct KnownOrigin {
    std::vector<naming::ModuleAddress> stack;
    SiteId site = 0;  ///< Made when a sample first touches one of its blocks.
  };

  std::optional<Extent> variable_at(uint32_t pid, uint64_t address);
  uint64_t object_outside_blocks(uint32_t pid, uint64_t address);
  void place_in_block(Sample& sample, const Block& block);
  void place_in_tls(Sample& sample, naming::ModuleAddress offset);

  LiveProcesses& processes_;
  Heaps& heaps_;
  naming::Namer namer_;
  std::vector<KnownOrigin> origins_;
  HashMap<uint64_t, OriginId> origin_of_site_;
  size_t shortened_ = 0;
};

}  // namespace memprof::record
