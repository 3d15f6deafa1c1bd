#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "agent/wire/wire.h"

namespace memprof::agent {

/// The writing end of one thread's chunks. Its position is private, so damage to the shared memory
/// cannot send a write astray.
class ChunkWriter {
 public:
  /// Room for `words` words, at most a chunk's, or null if the shared memory is full.
  uint64_t* reserve(size_t words, wire::Channel channel, uint32_t tid) {
    if (words > room_ && !renew(channel, tid)) [[unlikely]] {
      return nullptr;
    }
    return next_;
  }
  /// Publishes what was written there.
  void commit(size_t words) {
    next_ += words;
    room_ -= words;
    state_->used_words.store(static_cast<uint32_t>(wire::kChunkWords - room_),
                             std::memory_order_release);
  }
  /// Gives the chunk back. The ring can be used again.
  void close();

 private:
  bool renew(wire::Channel channel, uint32_t tid);

  uint64_t* next_ = nullptr;
  size_t room_ = 0;
  wire::ChunkState* state_ = nullptr;
  uint64_t full_at_drain_ = ~uint64_t{0};
};

/// Zeroed memory for a wire::Nursery, which stays this process's until it ends or calls exec.
/// Empty if there is no room.
std::span<uint64_t> claim_nursery(uint64_t& sequence);

/// Unmaps all but the first `count` chunks from this process. Those that its threads are writing to
/// stay, so it waits for nobody.
void keep_chunks(size_t count);

}  // namespace memprof::agent
