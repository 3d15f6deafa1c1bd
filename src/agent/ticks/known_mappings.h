#pragma once

// Keeps the recorder's view of this process's mappings up to date, where no kernel event does.
// The loader and malloc map memory without passing through the agent, so the kernel's list is read
// again whenever an address turns up that the recorder could not name.

#include <cstdint>
#include <span>

namespace memprof::agent::sampling {

/// Sends the mappings that are new, if one of these addresses needs them, stamped with `time_ns`.
/// `data` may hold any numbers. Safe in a signal handler.
void announce_mappings(std::span<const uint64_t> code, std::span<const uint64_t> data,
                       uint64_t time_ns);

/// What the recorder knows of [start, end) is out of date.
void forget_mappings(uint64_t start, uint64_t end);

/// Gives the memory back.
void release_known_mappings();

/// In the child of a fork, which may have come while another thread was reading the list.
void reset_known_mappings();

}  // namespace memprof::agent::sampling
