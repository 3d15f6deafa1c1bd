#include "agent/remedies/pool.h"

#include <array>
#include <atomic>

#include "agent/core/agent.h"

namespace memprof::agent::remedy {
namespace {

constexpr unsigned kLaneBits = 31;
constexpr uint64_t kLaneBytes = uint64_t{1} << kLaneBits;
constexpr uint32_t kPoolGrain = 16;
/// A thread takes so many fresh blocks at a time, so that those of two threads do not mingle.
constexpr uint32_t kBlocksOfARun = 256;

struct alignas(64) Lane {
  std::atomic<uint32_t> key;  ///< The pool above the size, or 0 while it is unused.
  std::atomic<uint64_t> used_bytes;
  /// The first freed block's offset plus one, below a count of the changes: a block that was taken
  /// and freed again meanwhile must not pass for one that has stayed.
  std::atomic<uint64_t> freed;
};

MEMPROF_LARGE constinit std::array<Lane, Thread::kPoolLanes> lanes = {};
constinit uintptr_t lanes_start = 0;
constinit uint64_t lanes_bytes = 0;

std::atomic_ref<uint32_t> link_in(uintptr_t block) {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(block));
}

uint64_t with_first(uint64_t list, uint32_t first) {
  return ((list >> 32) + 1) << 32 | first;
}

/// lanes.size() if all are taken.
size_t lane_for(uint32_t key) {
  size_t index = 0;
  for (; index < lanes.size(); ++index) {
    uint32_t found = lanes[index].key.load(std::memory_order_relaxed);
    if (found == 0 && lanes[index].key.compare_exchange_strong(found, key)) break;
    if (found == key) break;
  }
  return index;
}

}  // namespace

void reserve_pools() {
  lanes_start = reinterpret_cast<uintptr_t>(map_private(lanes.size() * kLaneBytes));
  if (lanes_start != 0) lanes_bytes = lanes.size() * kLaneBytes;
}

void* take_from_pool(Thread& thread, uint8_t pool, size_t size) {
  if (lanes_bytes == 0 || size == 0 || size > kMostPooledBytes) return nullptr;
  const uint32_t bytes = (static_cast<uint32_t>(size) + kPoolGrain - 1) & -kPoolGrain;
  const size_t index = lane_for(uint32_t{pool} << 16 | bytes);
  if (index == lanes.size()) return nullptr;
  Lane& lane = lanes[index];
  const uintptr_t start = lanes_start + index * kLaneBytes;
  for (uint64_t list = lane.freed.load(std::memory_order_acquire);
       static_cast<uint32_t>(list) != 0;) {
    const uintptr_t block = start + static_cast<uint32_t>(list) - 1;
    if (lane.freed.compare_exchange_weak(
            list, with_first(list, link_in(block).load(std::memory_order_relaxed)))) {
      return reinterpret_cast<void*>(block);
    }
  }
  auto& [next_offset, end_offset] = thread.pool_runs[index];
  if (next_offset == end_offset) {
    const uint32_t run_bytes = kBlocksOfARun * bytes;
    const uint64_t offset = lane.used_bytes.fetch_add(run_bytes);
    if (offset + run_bytes > kLaneBytes) return nullptr;
    next_offset = static_cast<uint32_t>(offset);
    end_offset = next_offset + run_bytes;
  }
  next_offset += bytes;
  return reinterpret_cast<void*>(start + next_offset - bytes);
}

size_t pooled_size(const void* block) {
  const uint64_t offset = reinterpret_cast<uintptr_t>(block) - lanes_start;
  return offset < lanes_bytes
             ? lanes[offset >> kLaneBits].key.load(std::memory_order_relaxed) & 0xffff
             : 0;
}

void return_to_pool(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const uint64_t offset = address - lanes_start;
  std::atomic<uint64_t>& freed = lanes[offset >> kLaneBits].freed;
  uint64_t list = freed.load(std::memory_order_relaxed);
  do {
    link_in(address).store(static_cast<uint32_t>(list), std::memory_order_relaxed);
  } while (!freed.compare_exchange_weak(
      list, with_first(list, static_cast<uint32_t>(offset % kLaneBytes + 1))));
}

}  // namespace memprof::agent::remedy
