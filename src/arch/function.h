#pragma once

// A core takes an interrupt when its oldest instruction retires, so a timer sample's IP is the one
// after the instruction that it was waiting for. Code cannot always be decoded backwards, and the
// instruction above is not always the one that ran, so a function is swept once from its start for
// its instruction boundaries and its branches. The flags in the sample then rule out the branches
// that cannot have led here.

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "arch/access.h"
#include "arch/architecture.h"

namespace memprof::arch {

/// One way in which execution may have come to an instruction.
struct Arrival {
  uint8_t condition = kAnyFlags;  ///< Must hold for it to be possible.
  bool certain = true;  ///< False if its access is a deduction even when no other way is possible.
  std::vector<Access> accesses;  ///< None, one, or the two of a string instruction.
};

/// The ways to one instruction, likeliest first.
struct Arrivals {
  struct Choice {
    const Arrival* arrival = nullptr;  ///< Null if none is possible.
    bool certain = false;
  };

  Choice choose(uint64_t flags) const;

  const Architecture* architecture = nullptr;
  std::vector<Arrival> ways;
};

class Function {
 public:
  /// `bytes` start at `start` with an instruction, and must outlive this.
  Function(const Architecture& architecture, std::string_view bytes, uint64_t start);

  /// For code with no known start: the longest tail of `bytes` whose sweep lands on `ip`. A sweep
  /// from a wrong start falls into step within a few instructions.
  static std::optional<Function> around(const Architecture& architecture, std::string_view bytes,
                                        uint64_t start, uint64_t ip);

  /// Nothing if no instruction starts at `ip`.
  std::optional<Arrivals> arrivals_at(uint64_t ip) const;
  /// The access of the instruction at `ip` itself. If it has two, `operation` must tell which.
  std::optional<Access> access_at(uint64_t ip, Operation operation = Operation::kUnknown) const;

 private:
  using Edge = std::pair<uint64_t, size_t>;  ///< A target, and the instruction that goes there.

  std::optional<size_t> index_of(uint64_t ip) const;
  Instruction instruction(size_t index) const;
  bool is_target(size_t index) const;

  std::optional<Arrival> by_falling_into(size_t index) const;
  Arrival by_branch(size_t index, bool taken) const;
  /// Those that a core may wait for, which the stack slot beside another access is not.
  std::vector<Access> accesses_of(size_t index) const;
  Access describe(size_t index, const Instruction& decoded, const MemoryOperand& memory) const;
  std::optional<Formula> recompute(size_t index, Formula address) const;
  bool follows_links(size_t index, RegisterSet needed) const;

  const Architecture* architecture_;
  std::string_view bytes_;
  uint64_t start_;
  std::vector<uint32_t> offsets_;
  std::vector<Edge> edges_;  ///< Sorted.
  bool has_frame_pointer_ = false;
};

}  // namespace memprof::arch
