#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/wire/wire.h"
#include "base/hash.h"
#include "record/heap/blocks.h"
#include "record/heap/small_blocks.h"

namespace memprof::record {

/// The origin of a block that has an owner, but an unknown one.
inline constexpr OriginId kNoOrigin = ~OriginId{0};

/// The live blocks of one process: named blocks lie above heap blocks, and those above mappings.
/// Serials rise from call to call.
class ProcessHeap {
 public:
  /// What a child of fork starts with.
  ProcessHeap fork() const;

  void allocate(const Block& block);
  void release(uint64_t start);
  void map(const Block& block);
  void unmap(uint64_t start, uint64_t end);
  void name(const Block& block);
  void unname(uint64_t start);

  void start_thread(uint32_t tid, uint64_t thread_pointer);
  void add_thread_local(uint32_t tid, const Block& block);
  void end_thread(uint32_t tid);
  uint64_t thread_pointer(uint32_t tid) const;

  /// Blocks before `serial` whose size has at most `width` bits may have been released unseen.
  void doubt(uint8_t width, uint64_t serial);
  /// The innermost block, unless it is in doubt. So are all those of at most `doubted_width` bits.
  std::optional<Block> block_at(uint64_t address, uint8_t doubted_width) const;

  bool paused = false;
  std::optional<uint64_t> nursery;  ///< As wire::HeapEvent::kNursery gave it.

 private:
  struct Thread {
    uint64_t pointer = 0;
    std::vector<uint64_t> tls_blocks;
  };

  void erase_names(size_t first_depth, uint64_t start, uint64_t end);

  BlockMap mappings_;
  BlockMap large_;  ///< Heap blocks, as are the next.
  SmallBlocks small_;
  std::array<BlockMap, 4> named_;                                  ///< By depth of nesting.
  std::array<uint64_t, wire::kDoubtAll + 1> doubted_before_ = {};  ///< Serials, by bit width.
  HashMap<uint32_t, Thread> threads_;
};

}  // namespace memprof::record
