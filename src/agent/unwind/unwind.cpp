#include "agent/unwind/unwind.h"

#include <atomic>
#include <climits>

#include "agent/core/process.h"
#include "agent/unwind/frame_rule.h"

namespace memprof::agent {
namespace {

/// Reads the part of a stack that lies above a stack pointer, and notes which words mattered.
class StackReader {
 public:
  StackReader(const Thread& thread, uint64_t sp, Trail& trail)
      : is_own_(thread.stack_top - sp <= thread.stack_bytes),
        start_(sp),
        end_(is_own_ ? thread.stack_top + 16 : (sp + arch::page_bytes() - 1) & -arch::page_bytes()),
        trail_(trail) {}

  /// Whether everything from the stack pointer up to `end` can be read.
  bool reaches(uint64_t end) {
    if (end <= end_) return true;
    if (!is_own_) end_ = readable_end(end_, end);
    return end <= end_;
  }

  uint64_t return_address_at(uint64_t address) {
    trail_.add(address - start_);
    return *reinterpret_cast<const uint64_t*>(address);
  }
  /// In optimised code the register mostly holds data, on which the walk does not depend.
  uint64_t saved_bp_at(uint64_t address) {
    bp_source_ = address;
    return *reinterpret_cast<const uint64_t*>(address);
  }
  void depend_on_bp() {
    trail_.uses_sp = true;
    if (bp_source_ == 0) {
      trail_.uses_bp = true;
    } else {
      trail_.add(bp_source_ - start_);
    }
  }

 private:
  static constexpr uint64_t kMaxFrameBytes = 256 << 10;

  // A coroutine's stack has no known end, and its outermost frame may claim to have a caller.
  [[gnu::noinline]] static uint64_t readable_end(uint64_t known, uint64_t wanted) {
    if (wanted - known > kMaxFrameBytes) return known;
    while (known < wanted && is_readable(known)) known += arch::page_bytes();
    return known;
  }

  bool is_own_;
  uint64_t start_;
  uint64_t end_;
  uint64_t bp_source_ = 0;
  Trail& trail_;
};

/// Unoptimised code has a frame for every layer of the standard library. Optimised code has inlined
/// those layers, so its frames use the depth up faster: six reach past any usual wrappers.
constexpr int kDepthBudget = 64;
constexpr int kOptimisedFrameCost = 11;

enum class Purpose : uint8_t { kCallers, kSite };

/// Rules by instruction, two to a set: more bits of the address above the rule's. A process uses
/// only the first page of the table until it has filled that. Whichever the size, an entry and its
/// place give the low 42 bits of the address.
constexpr unsigned kFirstSetBits = 8;
constexpr unsigned kSetBits = 13;
constexpr unsigned kRuleBits = 30;
MEMPROF_LARGE alignas(4096) constinit std::atomic<uint64_t> cached_rules[1 << kSetBits][2] = {};
constinit std::atomic<uint64_t> set_mask = (1 << kFirstSetBits) - 1;
constinit std::atomic<uint32_t> rules_learnt = 0;

auto& set_for(uint64_t ip) {
  return cached_rules[ip & set_mask.load(std::memory_order_relaxed)];
}

uint64_t tag_for(uint64_t ip) {
  return ip >> kFirstSetBits << kRuleBits;
}

bool is_entry_for(uint64_t entry, uint64_t ip) {
  return (entry ^ tag_for(ip)) >> kRuleBits == 0;
}

[[gnu::noinline]] FrameRule learn_rule(uint64_t ip) {
  const std::optional<FrameRule> rule = find_frame_rule(ip);
  if (!rule) return {};  // Not cached: a library may be loaded there later.
  if (++rules_learnt == 2 << kFirstSetBits) set_mask = (1 << kSetBits) - 1;
  auto& set = set_for(ip);
  set[1].store(set[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[0].store(tag_for(ip) | rule->bits, std::memory_order_relaxed);
  return *rule;
}

[[gnu::always_inline]] inline FrameRule rule_at(uint64_t ip) {
  for (const std::atomic<uint64_t>& slot : set_for(ip)) {
    const uint64_t entry = slot.load(std::memory_order_relaxed);
    if (is_entry_for(entry, ip)) [[likely]] {
      return {static_cast<uint32_t>(entry % (1 << kRuleBits))};
    }
  }
  return learn_rule(ip);
}

inline int step_by_record(arch::FrameRegisters& frame, StackReader& stack) {
  stack.depend_on_bp();
  const uint64_t record = frame.bp;
  if (record < frame.sp || record % 8 != 0 || record + 16 < record || !stack.reaches(record + 16)) {
    return 0;
  }
  frame = {stack.return_address_at(record + 8), record + 16, stack.saved_bp_at(record)};
  return 2;
}

/// Moves to the caller, and returns the depth that this used up, or 0 at the end of the stack.
template <Purpose For>
[[gnu::always_inline]] inline int step(arch::FrameRegisters& frame, uint64_t ip,
                                       StackReader& stack) {
  if (arch::kKeepsFrameRecords) return step_by_record(frame, stack);
  const FrameRule rule = rule_at(ip);
  if (rule.ends_stack() || (For == Purpose::kSite && rule.is_last_frame())) return 0;
  if (rule.is_from_bp()) stack.depend_on_bp();
  const uint64_t top = (rule.is_from_bp() ? frame.bp : frame.sp) + rule.top_offset();
  if (top < frame.sp + 8 || !stack.reaches(top)) return 0;
  // In an epilogue the slot may have been popped, and the register holds its value.
  if (rule.bp_depth() != 0 && top - frame.sp >= rule.bp_depth()) {
    frame.bp = stack.saved_bp_at(top - rule.bp_depth());
  }
  frame.ip = stack.return_address_at(top - 8);
  frame.sp = top;
  if (rule.is_likely_layer()) return 1;
  return rule.is_from_bp() ? kOptimisedFrameCost / 2 : kOptimisedFrameCost;
}

}  // namespace

size_t unwind(const arch::FrameRegisters& interrupted, const Thread& thread,
              std::span<uint64_t> out) {
  Trail unused;
  StackReader stack(thread, interrupted.sp, unused);
  arch::FrameRegisters frame = interrupted;
  size_t depth = 0;
  while (depth < out.size() &&
         step<Purpose::kCallers>(frame, frame.ip - (depth != 0), stack) != 0 && frame.ip != 0) {
    out[depth++] = arch::without_signature(frame.ip);
  }
  return depth;
}

size_t unwind_call(const arch::FrameRegisters& call, const Thread& thread,
                   std::span<uint64_t, wire::kMaxFrames> out, Trail& trail) {
  StackReader stack(thread, call.sp, trail);
  arch::FrameRegisters frame = call;
  size_t depth = 0;
  for (int budget = process.settings.deep_stacks ? INT_MAX : kDepthBudget; frame.ip != 0;) {
    out[depth++] = arch::without_signature(frame.ip);
    if (depth == out.size() || budget <= kOptimisedFrameCost) break;
    const int cost = step<Purpose::kSite>(frame, frame.ip - 1, stack);
    if (cost == 0) break;
    budget -= cost;
  }
  return depth;
}

uint64_t key_of_call(const arch::FrameRegisters& call, const Thread& thread,
                     const StackMemo& memo) {
  // Enough to get past the usual wrappers of malloc, whose rules are always in the cache.
  constexpr int kKeyFrames = 2;
  Trail unused;
  StackReader stack(thread, call.sp, unused);
  arch::FrameRegisters frame = call;
  uint64_t key = call.ip;
  for (int i = 0; i < kKeyFrames; ++i) {
    // Should this be the last frame, the misses for its rule and its trail overlap.
    memo.prefetch(scramble(key, 0));
    if (step<Purpose::kSite>(frame, frame.ip - 1, stack) == 0) break;
    key = key * 0x10001 + frame.ip;
  }
  return scramble(key, 0);
}

void end_walks_at(uint64_t return_address) {
  const uint64_t ip = return_address - 1;
  for (std::atomic<uint64_t>& slot : set_for(ip)) {
    uint64_t entry = slot.load(std::memory_order_relaxed);
    if (is_entry_for(entry, ip) && entry % (1 << kRuleBits) != 0) {
      slot.compare_exchange_strong(entry, entry | FrameRule::kLastFrame);
    }
  }
}

void forget_frame_rules() {
  for (auto& set : std::span(cached_rules).first(set_mask + 1)) {
    for (std::atomic<uint64_t>& slot : set) {
      if (slot.load(std::memory_order_relaxed) != 0) slot.store(0, std::memory_order_relaxed);
    }
  }
}

}  // namespace memprof::agent
