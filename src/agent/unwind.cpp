#include "agent/unwind.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "agent/frame_rule.h"
#include "agent/process.h"

namespace memprof::agent {
namespace {

/// Reads the part of a stack that lies above a stack pointer.
class StackReader {
 public:
  StackReader(const Thread& thread, uint64_t sp)
      : is_own_(thread.stack_top - sp <= thread.stack_bytes),
        end_(is_own_ ? thread.stack_top + 16 : (sp + kPageBytes - 1) & -kPageBytes) {}

  /// Whether everything from the stack pointer up to `end` can be read.
  bool reaches(uint64_t end) { return end <= end_ || extend(end); }
  static uint64_t at(uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); }

 private:
  static constexpr uint64_t kPageBytes = 4096;
  static constexpr uint64_t kMaxFrameBytes = 64 * kPageBytes;

  // A coroutine's stack has no known end, and its outermost frame may claim to have a caller.
  [[gnu::noinline]] bool extend(uint64_t end) {
    if (is_own_ || end - end_ > kMaxFrameBytes) return false;
    const KeepErrno keep;
    for (; end_ < end; end_ += kPageBytes) {
      // The kernel reads the signal set before it refuses the meaningless operation.
      if (::syscall(SYS_rt_sigprocmask, -1, end_, nullptr, 8) == 0 || errno != EINVAL) return false;
    }
    return true;
  }

  bool is_own_;
  uint64_t end_;
};

/// Unoptimised code has a frame for every layer of the standard library, and a frame pointer in
/// each. Optimised code has inlined those layers, so its frames use the depth up faster.
constexpr int kDepthBudget = 36;
constexpr int kOptimisedFrameCost = 3;

#ifdef __x86_64__

/// Rules by instruction, two to a set: the rest of the address above the rule's bits.
constexpr unsigned kSetBits = 14;
constexpr unsigned kRuleBits = 30;
constinit std::atomic<uint64_t> cached_rules[1 << kSetBits][2] = {};

[[gnu::noinline]] FrameRule learn_rule(uint64_t ip) {
  const std::optional<FrameRule> rule = find_frame_rule(ip);
  if (!rule) return {};  // Not cached: a library may be loaded there later.
  auto& set = cached_rules[ip % (1 << kSetBits)];
  set[1].store(set[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[0].store(ip >> kSetBits << kRuleBits | rule->bits, std::memory_order_relaxed);
  return *rule;
}

FrameRule rule_at(uint64_t ip) {
  for (const std::atomic<uint64_t>& slot : cached_rules[ip % (1 << kSetBits)]) {
    const uint64_t entry = slot.load(std::memory_order_relaxed);
    if (entry >> kRuleBits == ip >> kSetBits) [[likely]] {
      return {static_cast<uint32_t>(entry % (1 << kRuleBits))};
    }
  }
  return learn_rule(ip);
}

/// Moves to the caller, and returns the depth that this used up, or 0 at the end of the stack.
[[gnu::always_inline]] inline int step(Frame& frame, uint64_t ip, StackReader& stack) {
  const FrameRule rule = rule_at(ip);
  if (rule.ends_stack()) return 0;
  const uint64_t top = (rule.is_from_bp() ? frame.bp : frame.sp) + rule.top_offset();
  if (top < frame.sp + 8 || !stack.reaches(top)) return 0;
  // In an epilogue the slot may have been popped, and the register holds its value.
  if (rule.bp_depth() != 0 && top - frame.sp >= rule.bp_depth()) {
    frame.bp = StackReader::at(top - rule.bp_depth());
  }
  frame.ip = StackReader::at(top - 8);
  frame.sp = top;
  return rule.is_from_bp() ? 1 : kOptimisedFrameCost;
}

uint64_t without_signature(uint64_t return_address) {
  return return_address;
}

#else

/// Compilers for AArch64 keep a chain of frame records even when they optimise.
int step(Frame& frame, uint64_t /*ip*/, StackReader& stack) {
  const uint64_t record = frame.bp;
  if (record < frame.sp || record % 8 != 0 || record + 16 < record || !stack.reaches(record + 16)) {
    return 0;
  }
  frame = {StackReader::at(record + 8), record + 16, StackReader::at(record)};
  return kOptimisedFrameCost - 1;
}

/// Pointer authentication signs a saved return address in its top bits.
uint64_t without_signature(uint64_t return_address) {
  return return_address & ((uint64_t{1} << 48) - 1);
}

#endif

}  // namespace

size_t unwind(const Frame& interrupted, const Thread& thread, std::span<uint64_t> out) {
  StackReader stack(thread, interrupted.sp);
  Frame frame = interrupted;
  size_t depth = 0;
  while (depth < out.size() && step(frame, frame.ip - (depth != 0), stack) != 0 && frame.ip != 0) {
    out[depth++] = without_signature(frame.ip);
  }
  return depth;
}

size_t unwind_call(const Frame& call, const Thread& thread,
                   std::span<uint64_t, wire::kMaxFrames> out) {
  StackReader stack(thread, call.sp);
  Frame frame = call;
  size_t depth = 0;
  for (int budget = kDepthBudget; frame.ip != 0;) {
    out[depth++] = without_signature(frame.ip);
    if (depth == out.size() || budget <= kOptimisedFrameCost) break;
    const int cost = step(frame, frame.ip - 1, stack);
    if (cost == 0) break;
    budget -= cost;
  }
  return depth;
}

void forget_frame_rules() {
#ifdef __x86_64__
  for (auto& set : cached_rules) {
    for (std::atomic<uint64_t>& slot : set) {
      if (slot.load(std::memory_order_relaxed) != 0) slot.store(0, std::memory_order_relaxed);
    }
  }
#endif
}

}  // namespace memprof::agent
