#pragma once

// A timer sample's IP is seldom the instruction that the core was waiting for. On x86-64 it is the
// one after that, and in general a Landing says how far it may be. Code cannot always be decoded
// backwards, and the instruction above is not always the one that ran, so a function is swept once
// from its start for its instruction boundaries and its branches. The flags in the sample, if it
// has them, then rule out the branches that cannot have led here.

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "arch/access.h"
#include "arch/architecture.h"
#include "arch/landing.h"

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
  std::optional<Arrivals> arrivals_at(uint64_t ip, Landing landing = {}) const;
  /// The access of the instruction at `ip` itself. If it has two, `operation` must tell which.
  std::optional<Access> access_at(uint64_t ip, Operation operation = Operation::kUnknown) const;

 private:
  using Edge = std::pair<uint64_t, size_t>;  ///< A target, and the instruction that goes there.

  std::optional<size_t> index_of(uint64_t ip) const;
  Instruction instruction(size_t index) const;
  bool is_target(size_t index) const;

  std::vector<Arrival> ways_to(size_t index) const;
  std::optional<Arrival> by_falling_into(size_t index) const;
  Arrival by_branch(size_t index, bool taken) const;
  /// The latest access on each way to `index`, at most `farthest` instructions back.
  std::vector<Arrival> past_accesses(size_t index, size_t farthest) const;
  /// Those that a core may wait for, which the stack slot beside another access is not. `since` are
  /// the registers that later instructions have changed.
  std::vector<Access> accesses_of(size_t index, RegisterSet since = 0) const;
  Access describe(size_t index, const Instruction& decoded, const MemoryOperand& memory,
                  RegisterSet since = 0) const;
  std::optional<Formula> recompute(size_t index, Formula address, RegisterSet changed) const;
  bool follows_links(size_t index, RegisterSet needed) const;

  const Architecture* architecture_;
  std::string_view bytes_;
  uint64_t start_;
  std::vector<uint32_t> offsets_;
  std::vector<Edge> edges_;  ///< Sorted.
  bool has_frame_pointer_ = false;
};

}  // namespace memprof::arch
