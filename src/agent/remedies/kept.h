#pragma once

// Large blocks and mappings that are put aside when the program releases them, and given to it
// again. They stay the allocator's own, or the kernel's. Nothing here takes a lock.

#include <cstddef>

namespace memprof::agent::remedy {

// These do nothing if too many are tracked already.
void keep_track_of_block(void* block, size_t size);
void keep_track_of_mapping(void* start, size_t size);

// These are false for what is not tracked, which the caller must then release.
bool put_aside_block(void* block);
bool put_aside_mapping(void* start, size_t size);

// These are null if nothing suitable is put aside.
void* take_kept_block(size_t size, size_t alignment);
void* take_kept_mapping(size_t size);

// Before the program moves one, or unmaps or replaces a part of one.
void lose_track_of_block(void* block);
void lose_track_of_mappings(void* start, size_t size);

}  // namespace memprof::agent::remedy
