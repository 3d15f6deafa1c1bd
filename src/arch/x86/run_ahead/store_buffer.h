#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "arch/x86/run_ahead/arithmetic.h"

namespace memprof::arch::x86 {

/// The stores of a run, which later loads see and the program does not.
class StoreBuffer {
 public:
  void clear();

  /// Once it is full, stores are lost and the run must end.
  bool full() const { return used_ >= kSlots / 2; }

  /// Both take 1 to 8 bytes, at any alignment.
  void store(uint64_t address, unsigned bytes, Value value);
  /// `in_memory` with the stored bytes laid over it.
  Value overlay(uint64_t address, unsigned bytes, Value in_memory) const;

 private:
  static constexpr uint32_t kSlots = 2048;

  /// An aligned word. The masks have a bit for each byte.
  struct Slot {
    uint64_t word = 0;
    uint64_t bits = 0;
    uint32_t run = 0;
    uint8_t written = 0;
    uint8_t unknown = 0;
  };

  /// The slot that holds the word, or the free one that would.
  uint32_t slot_of(uint64_t word) const;

  /// A filter of the lines that were stored to, which spares most loads a look at the slots.
  std::bitset<4096> lines_;
  std::array<Slot, kSlots> slots_;
  uint32_t run_ = 1;
  uint32_t used_ = 0;
};

}  // namespace memprof::arch::x86
