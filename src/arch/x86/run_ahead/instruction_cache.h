#pragma once

#include <array>
#include <cstdint>

#include "arch/memory.h"
#include "arch/x86/decoder.h"

namespace memprof::arch::x86 {

/// Decoded instructions, kept from run to run. They lie in the order in which they first ran,
/// so that following a known path reads this cache in sequence and disturbs the CPU's but little.
class InstructionCache {
 public:
  explicit InstructionCache(DecoderLibrary library) : decoder_(library) {}

  /// Code may have changed since the last run: each instruction is checked before its next use.
  void begin_run() { ++run_; }

  /// Null if the code cannot be read. Valid until the next call.
  const Instruction* at(uint64_t ip, Memory& memory) {
    Entry& next = entries_[last_ + 1];
    if (next.instruction.ip != ip || next.checked_in_run != run_) return find(ip, memory);
    ++last_;
    return &next.instruction;
  }

 private:
  static constexpr uint32_t kCapacity = 1 << 15;

  struct Entry {
    Instruction instruction;
    uint32_t checksum;
    uint32_t checked_in_run;
  };
  static_assert(sizeof(Entry) == 64, "one cache line");

  const Instruction* find(uint64_t ip, Memory& memory);

  Decoder decoder_;
  uint32_t run_ = 1;
  uint32_t used_ = 0;
  uint32_t last_ = 0;
  // All zeros is the empty state. They are left to the owner to clear, so that pages fresh from
  // the kernel stay untouched until they are needed.
  std::array<uint16_t, 2 * kCapacity> index_;
  union {
    std::array<Entry, kCapacity + 2> entries_;  ///< From 1 to `used_`.
  };
};

}  // namespace memprof::arch::x86
