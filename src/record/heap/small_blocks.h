#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/hash.h"
#include "record/heap/blocks.h"

namespace memprof::record {

/// Blocks of under 4 KiB, which are nearly all that a heap has, in 12 bytes each. Those that begin
/// in one stretch of 16 KiB are a sorted list. A copy shares the lists until one side changes them,
/// so it costs less than the fork that it stands for.
class SmallBlocks {
 public:
  static bool can_hold(const Block& block) { return block.size < uint64_t{1} << kSizeBits; }

  /// The newest, should several be there.
  std::optional<Block> at(uint64_t address) const;
  /// Adds a block in place of those of its stretch that it overlaps.
  void insert(const Block& block);
  /// Removes the block that begins at `start`.
  std::optional<Block> take(uint64_t start);

 private:
  static constexpr unsigned kSizeBits = 12;
  static constexpr unsigned kStretchBits = 14;
  static constexpr unsigned kSerialBits = 46;
  static constexpr unsigned kOriginBits = 24;

  struct [[gnu::packed]] Entry {
    uint64_t end() const { return uint64_t{offset} + size; }
    Block in(uint64_t stretch) const;

    uint64_t offset : kStretchBits;
    uint64_t size : kSizeBits;
    uint64_t serial : kSerialBits;
    uint64_t origin : kOriginBits;  ///< One more than the id, so that kNoOrigin fits.
  };
  static_assert(sizeof(Entry) == 12);
  using List = std::vector<Entry>;

  /// How many of its blocks begin at or before an offset.
  static size_t rank(const List& list, uint64_t offset);
  static List& unshared(std::shared_ptr<List>& list);
  /// The last block of a stretch that begins at or before an address, if it holds that.
  std::optional<Block> at(uint64_t stretch, uint64_t address) const;

  HashMap<uint64_t, std::shared_ptr<List>> lists_;  ///< None is empty.
};

}  // namespace memprof::record
