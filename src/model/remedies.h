#pragma once

// The changes that `try` makes to a program as it runs. The agent reads these from shared memory.

#include <array>
#include <cstddef>
#include <cstdint>

namespace memprof {

inline constexpr uint64_t kMostPooledBytes = 1024;
/// Smaller blocks are kept and put on huge pages by the allocator, if at all.
inline constexpr uint64_t kLeastKeptBytes = 64 << 10;
inline constexpr uint64_t kHugePageBytes = 2 << 20;

// What glibc's allocator does for the whole heap, as values of GLIBC_TUNABLES.
inline constexpr char kKeepingTunables[] =
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296";
inline constexpr char kHugePageTunables[] = "glibc.malloc.hugetlb=1";

struct RemedyRule {
  enum class Remedy : uint8_t { kPad, kPool, kReuse, kHugePages };
  enum class Target : uint8_t { kHeap, kMapping, kGlobal };
  static constexpr size_t kMostCalls = 32;

  Remedy remedy = Remedy::kPad;
  Target target = Target::kHeap;
  uint8_t pool = 0;  ///< Rules with the same number share a pool.
  uint64_t least_bytes = 0;
  uint64_t most_bytes = 0;
  /// For blocks: the innermost calls of their stacks, in their modules' addresses.
  uint32_t call_count = 0;
  std::array<uint64_t, kMostCalls> calls = {};
  /// For a global: its module's file, and its address there.
  uint64_t inode = 0;
  uint64_t address = 0;
};

inline constexpr size_t kMostRemedyRules = 22;

}  // namespace memprof
