#pragma once

// The loops in the machine code that a recording holds. A loop is the stretch from the target of a
// backward branch to the last branch that goes there.

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "arch/instruction.h"
#include "profile/view.h"

namespace memprof::analysis {

/// An instruction, in its module's own addresses.
struct CodeAddress {
  const Module* module = nullptr;  ///< Null if it is in none.
  uint64_t address = 0;

  /// Needs profile::kCodeColumns.
  static CodeAddress of(profile::View& view, size_t sample);
  auto operator<=>(const CodeAddress&) const = default;
};

struct Loop {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t instructions = 0;
  bool has_calls = false;
  bool has_prefetch = false;
  const LineRow* line = nullptr;  ///< Of its backward branch, which is usually its `for`.

  bool contains(uint64_t address) const { return address >= start && address < end; }
  /// Whether all its time is for one purpose. A longer one has paths that have nothing in common.
  bool is_tight() const { return !has_calls && instructions <= 128; }
};

/// Decodes each function when it is first asked about.
class Loops {
 public:
  explicit Loops(const Machine& machine) : machine_(machine) {}

  /// Innermost first. Empty too if the recording does not hold the function's code.
  std::vector<const Loop*> around(CodeAddress code);
  /// Those of the innermost loop, or of the whole function if there is none.
  std::span<const arch::Instruction> neighbourhood(CodeAddress code);

 private:
  struct Decoded {
    std::vector<arch::Instruction> instructions;
    std::vector<Loop> loops;  ///< Shortest first.
  };

  const Decoded& function_at(CodeAddress code);

  const Machine& machine_;
  std::map<const FunctionCode*, Decoded> functions_;
};

}  // namespace memprof::analysis
