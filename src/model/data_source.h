#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace memprof {

/// Load, store, both for a read-modify-write, or a software prefetch. The values are the kernel's
/// `op` bits.
enum class Operation : uint8_t {
  kUnknown = 1,
  kLoad = 2,
  kStore = 4,
  kLoadStore = 6,
  kPrefetch = 8
};

/// The kernel's `perf_mem_data_src` word: where an access was served from.
class DataSource {
 public:
  static constexpr uint64_t kNothingKnown = 0x1e05080021;

  // The bits that each label depends on, so that samples can be grouped before they are labelled.
  static constexpr uint64_t kOperationBits = 0x1f;
  static constexpr uint64_t kLevelBits = 0x3fffULL << 5 | 0x1fULL << 33 | 0x7ULL << 43;
  static constexpr uint64_t kSnoopBits = 0x1fULL << 19 | 0x3ULL << 38;
  static constexpr uint64_t kLockBits = 0x3ULL << 24;
  static constexpr uint64_t kTlbBits = 0x7fULL << 26;
  static constexpr uint64_t kBlockedBits = 0x7ULL << 40;

  constexpr explicit DataSource(uint64_t bits = kNothingKnown) : bits_(bits) {}

  /// All that the instruction alone can tell.
  static constexpr DataSource decoded(Operation operation, bool locked) {
    return DataSource((kNothingKnown & ~kLockBits) | (locked ? kLocked : 0)).with(operation);
  }
  constexpr DataSource with(Operation operation) const {
    return DataSource((bits_ & ~kOperationBits) | static_cast<uint64_t>(operation));
  }

  constexpr uint64_t bits() const { return bits_; }
  constexpr bool loads() const { return (bits_ & 2) != 0; }
  constexpr bool stores() const { return (bits_ & 4) != 0; }
  constexpr bool prefetches() const { return (bits_ & 8) != 0; }
  constexpr Operation operation() const {
    return loads() || stores() ? static_cast<Operation>(bits_ & 6) : Operation::kUnknown;
  }
  constexpr bool knows_lock() const { return (bits_ & kLockUnknown) == 0; }
  constexpr bool locked() const { return (bits_ & kLockBits) == kLocked; }

  /// Whether it says anything of other cores' caches. IBS does so only for a HITM, Zen 3 never.
  bool knows_snoop() const;
  /// A load that found its line modified in another core's cache. They are local and remote as in
  /// `perf c2c`, which however overlooks those that missed L3.
  bool local_hitm() const;
  bool remote_hitm() const;
  /// A load served by another core's cache, on CPUs that report that instead of HITM.
  bool peer() const;
  /// Whether the level is known at all, and whether it is another NUMA node's memory or cache.
  bool knows_level() const;
  bool remote() const;

  /// Empty if the level is unknown. A line that was already on its way is no hit.
  std::optional<bool> hit_first_level() const;

  // perf 6.12's words.
  std::string operation_label() const;
  std::string level_label() const;
  std::string snoop_label() const;
  std::string lock_label() const;
  std::string tlb_label() const;
  std::string blocked_label() const;

 private:
  static constexpr uint64_t kLockUnknown = 1ULL << 24;
  static constexpr uint64_t kLocked = 2ULL << 24;

  uint64_t bits_;
};

}  // namespace memprof
