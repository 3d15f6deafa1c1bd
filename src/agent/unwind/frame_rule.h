#pragma once

#include <cstdint>
#include <optional>

namespace memprof::agent {

/// How to find the caller at one instruction, on a CPU whose calls push the return address. The
/// frame's top, just above that address, is at an offset from the stack pointer or the frame
/// pointer (bp), and the caller's bp may be saved some way below it. That covers what compilers
/// emit, but for a few frames that realign the stack.
struct FrameRule {
  static constexpr uint64_t kMaxTopOffset = (1 << 22) - 8;
  static constexpr uint64_t kMaxBpDepth = 255;

  // The offset is a multiple of 8, which leaves room for these.
  static constexpr uint32_t kFromBp = 0x100;
  /// The frame is likely to be a layer of the C or C++ library, and not the user's own code.
  static constexpr uint32_t kLikelyLayer = 0x200;
  /// A walk for an allocation goes no further.
  static constexpr uint32_t kLastFrame = 0x400;

  static constexpr FrameRule of(uint32_t flags, uint64_t top_offset, uint64_t bp_depth) {
    return {static_cast<uint32_t>(top_offset << 8 | flags | bp_depth)};
  }
  bool ends_stack() const { return bits == 0; }
  bool is_from_bp() const { return (bits & kFromBp) != 0; }
  bool is_likely_layer() const { return (bits & kLikelyLayer) != 0; }
  bool is_last_frame() const { return (bits & kLastFrame) != 0; }
  uint64_t top_offset() const { return bits >> 8 & ~7U; }
  uint64_t bp_depth() const { return bits & 0xff; }  ///< 0 if bp is as the caller left it.

  uint32_t bits = 0;
};

/// Reads the rule from .eh_frame; nothing if no module is there. It takes no lock.
std::optional<FrameRule> find_frame_rule(uint64_t ip);

}  // namespace memprof::agent
