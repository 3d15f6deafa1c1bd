#pragma once

// Samples summed by call stack, with the data that they touched as the innermost frames.

#include <span>
#include <string>
#include <vector>

#include "query/keys/filter.h"

namespace memprof::analysis {

struct StackFrame {
  enum class Role : uint8_t { kCode, kData, kField };

  Role role = Role::kCode;
  query::Identity identity;  ///< A function, an object or a field.
  std::string file;          ///< Empty if unknown.
  uint32_t line = 0;
};

struct Stack {
  size_t event = 0;  ///< Index into Stacks::events.
  /// Indices into Stacks::frames, outermost first: the callers, the function and what is inlined
  /// into it, then the object and the field where those are known.
  std::vector<uint32_t> frames;
  std::vector<query::Identity> identities;  ///< One for each of Stacks::keys.
  uint64_t samples = 0;
  uint64_t cost = 0;
};

struct Stacks {
  query::Keys keys;
  std::vector<Event> events;       ///< Those that have a cost, in the recordings' order.
  std::vector<StackFrame> frames;  ///< Sorted.
  std::vector<Stack> stacks;       ///< Sorted, and no two alike.
  uint64_t duration_ns = 0;        ///< Of all the recordings together.
};

/// Samples that differ under one of `keys` stay apart. Names need naming::Detail::kTypes.
Stacks build_stacks(std::span<const profile::Profile> profiles, const query::Filter& filter,
                    query::Keys keys);

/// Leaves only the events whose names match a glob. Throws UsageError if none does.
void keep_events(Stacks& stacks, std::string_view pattern);

}  // namespace memprof::analysis
