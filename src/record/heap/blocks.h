#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace memprof::record {

/// Index of a call stack that allocated blocks, over all the processes of a recording.
using OriginId = uint32_t;

struct Block {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t serial = 0;  ///< Differs between blocks that had one address. Small and rising.
  OriginId origin = 0;
};

inline std::optional<Block> newer(const std::optional<Block>& a, const std::optional<Block>& b) {
  return !a || (b && b->serial > a->serial) ? b : a;
}

/// Blocks that do not overlap, by address. A copy takes constant time: it is a B+ tree whose nodes
/// are shared until one side changes them, so a fork costs only what parent and child then touch.
/// No block is empty or wraps around the address space. A serial has 48 bits, as has a size.
class BlockMap {
 public:
  bool empty() const { return root_ == nullptr; }

  /// The last block that overlaps [start, end).
  std::optional<Block> last_in(uint64_t start, uint64_t end) const;
  std::optional<Block> at(uint64_t address) const { return last_in(address, address + 1); }

  /// Adds a block in place of those that it overlaps, unless one of them is newer.
  void insert(const Block& block);
  /// Removes the block that begins at `start`.
  std::optional<Block> take(uint64_t start);
  /// Removes every block that overlaps [start, end).
  void erase(uint64_t start, uint64_t end);
  /// The same, but keeps their parts outside the range.
  void cut(uint64_t start, uint64_t end);

  struct Node;

 private:
  std::shared_ptr<Node> root_;
};

}  // namespace memprof::record
