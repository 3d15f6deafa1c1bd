#pragma once

// A walk of the stack is a function of where it starts and of the few words that it reads. So if a
// thread calls from the same place, and those words are as they were, the walk would find the same
// callers. Checking that takes loads that do not wait for one another, and one cache line; walking
// takes a chain of lookups in large tables. Programs repeat themselves, so the first trail to be
// checked is the one that last followed the thread's previous call.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "arch/host.h"

namespace memprof::agent {

inline constexpr uint64_t kLargeOdd = 0x9e3779b97f4a7c15;

/// Spreads each bit of `value` over the result, differently for each `position`.
inline uint64_t scramble(uint64_t value, uint64_t position) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = Wide{value ^ kLargeOdd} * (0xbf58476d1ce4e5b9 + (position << 33));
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

  [[gnu::always_inline]] uint64_t digest_at(const arch::FrameRegisters& call, uint64_t salt) const {
    const auto* stack = reinterpret_cast<const uint64_t*>(call.sp);
    uint64_t sum = salt * kLargeOdd + call.ip;
    if (uses_sp) sum = (sum * kLargeOdd + call.sp) * kLargeOdd + (uses_bp ? call.bp : 0);
#pragma GCC unroll 23
    for (size_t i = 0; i < words.size(); ++i) {
      if (i == length) break;
      sum = sum * kLargeOdd + stack[words[i]];
    }
    return sum;
  }
  /// `room_bytes` lie between the call and the stack's outermost frame record.
  [[gnu::always_inline]] bool fits(const arch::FrameRegisters& call, uint64_t room_bytes,
                                   uint64_t salt) const {
    return highest_word * 8U <= room_bytes + 8 && digest == digest_at(call, salt);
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
  /// The trail of an earlier call that was just like this one, or null.
  Trail* recall(uint64_t key, const arch::FrameRegisters& call, uint64_t room_bytes,
                uint64_t salt) {
    for (const size_t place : {set_of(key), set_of(key) + 1}) {
      Trail& trail = trails_[place];
      if (trail.key == static_cast<uint16_t>(key) && trail.fits(call, room_bytes, salt)) {
        return &trail;
      }
    }
    return nullptr;
  }
  void prefetch(uint64_t key) const { __builtin_prefetch(&trails_[set_of(key)]); }

  Trail& remember(uint64_t key, const arch::FrameRegisters& call, uint64_t salt, Trail& trail) {
    trail.key = static_cast<uint16_t>(key);
    trail.digest = trail.digest_at(call, salt);
    trails_[set_of(key) + 1] = std::exchange(trails_[set_of(key)], trail);
    return trails_[set_of(key)];
  }

  /// The trail that last came after another, in a call from that address. It may be any by now.
  Trail& successor(uint32_t origin, uint64_t ip) {
    return trails_[successors_[turn_of(origin, ip)]];
  }
  void set_successor(uint32_t origin, uint64_t ip, const Trail& trail) {
    successors_[turn_of(origin, ip)] = static_cast<uint16_t>(&trail - trails_);
  }

 private:
  static constexpr unsigned kSetBits = 9;
  static constexpr size_t kTurns = 2048;

  static size_t turn_of(uint32_t origin, uint64_t ip) { return (ip + origin) % kTurns; }
  /// The first of two places.
  static size_t set_of(uint64_t key) { return 2 * (key >> (64 - kSetBits)); }

  Trail trails_[2 << kSetBits];
  uint16_t successors_[kTurns];
};

}  // namespace memprof::agent
