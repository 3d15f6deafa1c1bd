#pragma once

// Blocks side by side, with no headers. Each pool has a lane of address space for each size, so an
// address tells its block's size. Nothing here takes a lock, so fork can come at any moment.

#include <cstddef>
#include <cstdint>

#include "agent/core/agent.h"

namespace memprof::agent::remedy {

/// If that fails, no block is ever pooled.
void reserve_pools();
/// Null if there is no room. A block is aligned to 16, and to each power of two that divides
/// `size`.
void* take_from_pool(Thread& thread, uint8_t pool, size_t size);
/// 0 for a block that is not from a pool.
size_t pooled_size(const void* block);
/// From any thread.
void return_to_pool(void* block);

}  // namespace memprof::agent::remedy
