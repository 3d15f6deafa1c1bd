#pragma once

// A walk of the stack is a function of where it starts and of the few words that it reads. So if a
// thread calls from the same place, and those words are as they were,
// the walk would find the same callers. Checking that takes loads that do not wait for one another,
// and one cache line; walking takes a chain of lookups in large tables.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/host.h"

namespace memprof::agent {

/// Spreads each bit of `value` over the result, differently for each `position`.
inline uint64_t scramble(uint64_t value, uint64_t position) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = Wide{value ^ 0x9e3779b97f4a7c15} * (0xbf58476d1ce4e5b9 + (position << 33));
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

/// What one walk depended on, and what came of it.
struct alignas(64) Trail {
  void add(uint64_t bytes_above_sp) {
    if (length == words.size() || bytes_above_sp / 8 > UINT16_MAX) {
      is_whole = false;
    } else {
      words[length++] = static_cast<uint16_t>(bytes_above_sp / 8);
      highest_word = std::max(highest_word, words[length - 1]);
    }
  }

  uint64_t digest_at(const arch::FrameRegisters& call, uint64_t salt) const {
    const auto* stack = reinterpret_cast<const uint64_t*>(call.sp);
    uint64_t sum = scramble(call.ip, 100) + salt;
    if (uses_sp) sum += scramble(call.sp, 101) + scramble(uses_bp ? call.bp : 0, 102);
    for (size_t i = 0; i < length; ++i) sum += scramble(stack[words[i]], i);
    return sum;
  }

  uint64_t digest = 0;
  uint32_t origin = 0;
  uint16_t key = 0;
  uint16_t highest_word = 0;
  uint8_t length = 0;
  bool uses_bp : 1 = false;  ///< The register, as it was at the call.
  bool uses_sp : 1 = false;  ///< A frame pointer was followed, so the stack's place mattered.
  bool is_whole : 1 = true;
  std::array<uint16_t, 23> words = {};  ///< Indices from the stack pointer.
};

/// A thread's latest trails on its own stack, by a key from the innermost frames. It starts as
/// zeroed memory.
class StackMemo {
 public:
  /// The origin of an earlier call that was just like this one, or 0. `room_bytes` of the stack
  /// lie above the call.
  uint32_t recall(uint64_t key, const arch::FrameRegisters& call, uint64_t room_bytes,
                  uint64_t salt) const {
    for (const Trail& trail : sets_[key >> (64 - kSetBits)]) {
      if (trail.key == static_cast<uint16_t>(key) && trail.highest_word * 8U <= room_bytes &&
          trail.digest == trail.digest_at(call, salt)) {
        return trail.origin;
      }
    }
    return 0;
  }

  void prefetch(uint64_t key) const { __builtin_prefetch(sets_[key >> (64 - kSetBits)]); }

  void remember(uint64_t key, const arch::FrameRegisters& call, uint64_t salt, Trail& trail) {
    trail.key = static_cast<uint16_t>(key);
    trail.digest = trail.digest_at(call, salt);
    auto& set = sets_[key >> (64 - kSetBits)];
    set[1] = set[0];
    set[0] = trail;
  }

 private:
  static constexpr unsigned kSetBits = 9;

  Trail sets_[1 << kSetBits][2];
};

}  // namespace memprof::agent
