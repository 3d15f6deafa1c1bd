#include "record/heap/small_blocks.h"

namespace memprof::record {
namespace {

template <unsigned Bits>
constexpr uint64_t kLowBits = (uint64_t{1} << Bits) - 1;

}  // namespace

Block SmallBlocks::Entry::in(uint64_t stretch) const {
  return {stretch << kStretchBits | offset, size, serial, static_cast<OriginId>(origin) - 1};
}

size_t SmallBlocks::rank(const List& list, uint64_t offset) {
  // A growing heap adds at the end. Other addresses defeat prediction, so the search has no branch.
  if (list.empty() || list.back().offset <= offset) return list.size();
  size_t first = 0;
  for (size_t left = list.size(); left > 1; left -= left / 2) {
    first += list[first + left / 2].offset <= offset ? left / 2 : 0;
  }
  return first + (list[first].offset <= offset ? 1 : 0);
}

SmallBlocks::List& SmallBlocks::unshared(std::shared_ptr<List>& list) {
  if (list.use_count() != 1) list = std::make_shared<List>(list ? *list : List());
  return *list;
}

std::optional<Block> SmallBlocks::at(uint64_t stretch, uint64_t address) const {
  const auto found = lists_.find(stretch);
  if (found == lists_.end()) return std::nullopt;
  const List& list = *found->second;
  const uint64_t offset = address - (stretch << kStretchBits);
  const size_t before = rank(list, offset);
  if (before == 0 || list[before - 1].end() <= offset) return std::nullopt;
  return list[before - 1].in(stretch);
}

std::optional<Block> SmallBlocks::at(uint64_t address) const {
  const uint64_t stretch = address >> kStretchBits;
  const bool is_near_start = (address & kLowBits<kStretchBits>) <= kLowBits<kSizeBits>;
  return newer(at(stretch, address), is_near_start ? at(stretch - 1, address) : std::nullopt);
}

void SmallBlocks::insert(const Block& block) {
  const Entry entry = {block.start & kLowBits<kStretchBits>, block.size & kLowBits<kSizeBits>,
                       block.serial & kLowBits<kSerialBits>,
                       (block.origin + 1) & kLowBits<kOriginBits>};
  List& list = unshared(lists_[block.start >> kStretchBits]);
  // Doubling would leave a third of the room unused.
  if (list.size() == list.capacity()) list.reserve(list.size() + list.size() / 4 + 8);
  const auto last = list.begin() + static_cast<ptrdiff_t>(rank(list, entry.end() - 1));
  auto first = last;
  while (first != list.begin() && first[-1].end() > entry.offset) --first;
  list.insert(list.erase(first, last), entry);
}

std::optional<Block> SmallBlocks::take(uint64_t start) {
  const uint64_t offset = start & kLowBits<kStretchBits>;
  const auto found = lists_.find(start >> kStretchBits);
  if (found == lists_.end()) return std::nullopt;
  const size_t before = rank(*found->second, offset);
  if (before == 0 || (*found->second)[before - 1].offset != offset) return std::nullopt;
  const Block block = (*found->second)[before - 1].in(found->first);
  if (found->second->size() == 1) {
    lists_.erase(found);
  } else {
    List& list = unshared(found.value());
    list.erase(list.begin() + static_cast<ptrdiff_t>(before - 1));
  }
  return block;
}

}  // namespace memprof::record
