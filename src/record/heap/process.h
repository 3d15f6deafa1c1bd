#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/wire/wire.h"
#include "base/hash.h"
#include "record/heap/blocks.h"

namespace memprof::record {

/// The origin of a block that has an owner, but an unknown one.
inline constexpr OriginId kNoOrigin = ~OriginId{0};

/// The live blocks of one process: named blocks lie above heap blocks, and those above mappings.
/// Serials rise from call to call.
class ProcessHeap {
 public:
  /// What a child of fork starts with.
  ProcessHeap fork();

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
  std::optional<Block> block_at(uint64_t address, uint8_t doubted_width);

  bool paused = false;

 private:
  struct Thread {
    uint64_t pointer = 0;
    std::vector<uint64_t> tls_blocks;
  };

  void settle_young();
  std::optional<Block> heap_block_at(uint64_t address);
  void erase_names(size_t first_depth, uint64_t start, uint64_t end);

  BlockMap mappings_;
  BlockMap heap_;
  std::array<BlockMap, 4> named_;  ///< By depth of nesting.
  /// Most blocks die young. They wait here, by a hash of their address, and reach `heap_` only if
  /// another needs their place; so a short-lived block costs two accesses to a small table.
  std::vector<Block> young_;
  uint64_t allocations_ = 0;
  uint32_t young_count_ = 0;
  uint32_t young_searches_ = 0;
  std::array<uint64_t, wire::kDoubtAll + 1> doubted_before_ = {};  ///< Serials, by bit width.
  HashMap<uint32_t, Thread> threads_;
};

}  // namespace memprof::record
