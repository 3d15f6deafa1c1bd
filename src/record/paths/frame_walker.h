#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "arch/architecture.h"
#include "binary/frame_rule.h"
#include "model/observation.h"

namespace memprof::record {

/// The rule of a function that has saved the frame pointer beneath its return address, and points
/// it there.
binary::FrameRule frame_record_rule(const arch::Abi& abi);
/// Whether the return address has not left the link register.
bool returns_through_register(const binary::FrameRule& rule);
/// Whether the frame pointer leads to the caller that a rule finds.
bool follows_frame_record(const binary::FrameRule& rule, const arch::Abi& abi);

/// Moves from a frame to its caller's, in a copy of the stack.
class FrameWalker {
 public:
  enum class Step : uint8_t { kDone, kBeyondCopy, kFailed };

  FrameWalker(const arch::Abi& abi, const StackCopy& stack, uint64_t ip);

  /// `rule` has a return address. Nothing changes unless the step is done.
  Step step(const binary::FrameRule& rule);

  uint64_t ip() const { return ip_; }
  std::optional<uint64_t> frame_pointer() const { return registers_[abi_.frame_pointer]; }
  /// The word at an address, if the copy has it.
  std::optional<uint64_t> word_at(uint64_t address) const;

 private:
  using Value = std::optional<uint64_t>;

  Value dwarf_register(uint64_t number) const;
  Value load(Value address);
  Value evaluate(const binary::FrameRule::Expression& expression, uint64_t top);
  Value fetch(const binary::FrameRule::Expression& place, uint64_t top, Value if_popped);

  const arch::Abi& abi_;
  std::string_view bytes_;
  uint64_t start_;
  uint64_t ip_;
  std::array<Value, Registers::kCount> registers_;
  bool has_read_beyond_ = false;
};

}  // namespace memprof::record
