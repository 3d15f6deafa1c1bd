#pragma once

#include <span>
#include <vector>

#include "model/observation.h"
#include "record/paths/code_facts.h"

namespace memprof::record {

/// The callers of one instruction, as far as they are sure.
struct UnwoundPath {
  enum class End : uint8_t {
    kWhole,
    kBeyondCopy,  ///< The next caller lies further up the stack than was copied.
    kNoRule,      ///< The last function does not say where its caller is, or says it wrongly.
    kTooDeep,
    kOverrun,  ///< The thread had left the sampled function when it was interrupted.
  };

  std::vector<uint64_t> callers;  ///< Return addresses, innermost first.
  End end = End::kWhole;
  const CodeFacts* last = nullptr;  ///< Of the outermost frame that was found.
};

/// Finds and checks paths, with the mappings of the moment that the recorder has reached.
class Unwinder {
 public:
  explicit Unwinder(LiveProcesses& processes) : code_(processes) {}

  /// Walks a copy of the stack from `ip`. `chain` is what the kernel found by following the frame
  /// pointer, and takes the path beyond the copy through functions that keep one.
  UnwoundPath walk(uint32_t pid, const StackCopy& stack, uint64_t ip,
                   std::span<const uint64_t> chain);
  /// Takes the path that someone else has found from `ip`, up to the first address that is no code.
  /// With the registers at `ip`, it adds a first caller that only the link register knows.
  UnwoundPath check(uint32_t pid, uint64_t ip, std::span<const uint64_t> callers,
                    const Registers* registers);

  const CodeFacts* code_at(uint32_t pid, uint64_t address) { return code_.at(pid, address); }

 private:
  /// Adds a caller, unless it is no code.
  bool extend(UnwoundPath& path, uint32_t pid, uint64_t return_address);
  /// Whether `link`, the link register at code with these facts, is missing from a chain of frame
  /// records.
  bool is_unchained(uint32_t pid, const CodeFacts& code, uint64_t link,
                    std::span<const uint64_t> chain);

  CodeFactsCache code_;
};

}  // namespace memprof::record
