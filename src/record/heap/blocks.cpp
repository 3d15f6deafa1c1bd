#include "record/heap/blocks.h"

#include <algorithm>
#include <array>

namespace memprof::record {

/// A node is removed when it is empty, and never merged: blocks tend to come back where others
/// were.
struct BlockMap::Node {
  static constexpr uint32_t kCapacity = 32;

  /// How many keys are at most `key`. Without branches, as heap addresses defeat prediction.
  uint32_t rank(uint64_t key) const {
    const uint64_t* base = keys.data();
    for (uint32_t left = count; left > 1; left -= left / 2) {
      base += base[left / 2] <= key ? left / 2 : 0;
    }
    return static_cast<uint32_t>(base - keys.data()) + (count != 0 && *base <= key ? 1 : 0);
  }

  bool is_leaf = false;
  uint32_t count = 0;
  std::array<uint64_t, kCapacity> keys = {};  ///< The lowest start in each item.
};

namespace {

using NodePointer = std::shared_ptr<BlockMap::Node>;

/// A block without its start, which is its key.
struct [[gnu::packed]] PackedBlock {
  static constexpr uint64_t kMost = (uint64_t{1} << 48) - 1;

  static PackedBlock of(const Block& block) {
    return {std::min(block.size, kMost) & kMost, block.serial & kMost, block.origin};
  }
  Block at(uint64_t start) const { return {start, size, serial, origin}; }

  uint64_t size : 48 = 0;
  uint64_t serial : 48 = 0;
  OriginId origin = 0;
};

template <class Item>
struct NodeOf : BlockMap::Node {
  NodeOf() { is_leaf = std::is_same_v<Item, PackedBlock>; }

  /// Returns the new right-hand sibling, if the node had to split.
  NodePointer insert(uint32_t index, uint64_t key, Item item) {
    if (count < kCapacity) {
      std::copy_backward(keys.data() + index, keys.data() + count, keys.data() + count + 1);
      std::move_backward(items.data() + index, items.data() + count, items.data() + count + 1);
      keys[index] = key;
      items[index] = std::move(item);
      ++count;
      return nullptr;
    }
    // A growing heap adds at the end, and leaves nearly full nodes behind it.
    count = index == kCapacity ? kCapacity - 4 : kCapacity / 2;
    auto right = std::make_shared<NodeOf>();
    right->count = kCapacity - count;
    std::copy(keys.begin() + count, keys.end(), right->keys.begin());
    std::move(items.begin() + count, items.end(), right->items.begin());
    if (index <= count) {
      insert(index, key, std::move(item));
    } else {
      right->insert(index - count, key, std::move(item));
    }
    return right;
  }

  void remove(uint32_t index) {
    std::copy(keys.data() + index + 1, keys.data() + count, keys.data() + index);
    std::move(items.data() + index + 1, items.data() + count, items.data() + index);
    items[--count] = {};
  }

  std::array<Item, kCapacity> items = {};
};
using BlockLeaf = NodeOf<PackedBlock>;
using BlockBranch = NodeOf<NodePointer>;

template <class Kind>
Kind& unshared(NodePointer& node) {
  if (node.use_count() > 1) node = std::make_shared<Kind>(static_cast<const Kind&>(*node));
  return static_cast<Kind&>(*node);
}

NodePointer insert_below(NodePointer& node, const Block& block) {
  const uint32_t rank = node->rank(block.start);
  if (node->is_leaf)
    return unshared<BlockLeaf>(node).insert(rank, block.start, PackedBlock::of(block));
  auto& branch = unshared<BlockBranch>(node);
  const uint32_t index = std::max(rank, 1U) - 1;
  branch.keys[index] = std::min(branch.keys[index], block.start);
  NodePointer sibling = insert_below(branch.items[index], block);
  if (sibling == nullptr) return nullptr;
  const uint64_t key = sibling->keys[0];
  return branch.insert(index + 1, key, std::move(sibling));
}

std::optional<Block> take_below(NodePointer& node, uint64_t start) {
  const uint32_t rank = node->rank(start);
  if (rank == 0) return std::nullopt;
  const uint32_t index = rank - 1;
  if (node->is_leaf) {
    if (node->keys[index] != start) return std::nullopt;
    auto& leaf = unshared<BlockLeaf>(node);
    const Block block = leaf.items[index].at(start);
    leaf.remove(index);
    return block;
  }
  auto& branch = unshared<BlockBranch>(node);
  const std::optional<Block> block = take_below(branch.items[index], start);
  if (branch.items[index]->count == 0) {
    branch.remove(index);
  } else {
    branch.keys[index] = branch.items[index]->keys[0];
  }
  return block;
}

}  // namespace

std::optional<Block> BlockMap::last_in(uint64_t start, uint64_t end) const {
  if (start >= end) return std::nullopt;
  for (const Node* node = root_.get(); node != nullptr;) {
    const uint32_t rank = node->rank(end - 1);
    if (rank == 0) break;
    if (node->is_leaf) {
      const Block block =
          static_cast<const BlockLeaf*>(node)->items[rank - 1].at(node->keys[rank - 1]);
      return block.start + block.size > start ? std::optional(block) : std::nullopt;
    }
    node = static_cast<const BlockBranch*>(node)->items[rank - 1].get();
  }
  return std::nullopt;
}

void BlockMap::insert(const Block& block) {
  while (const std::optional<Block> other = last_in(block.start, block.start + block.size)) {
    if (other->serial > block.serial) return;
    take(other->start);
  }
  if (root_ == nullptr) root_ = std::make_shared<BlockLeaf>();
  if (NodePointer sibling = insert_below(root_, block)) {
    auto root = std::make_shared<BlockBranch>();
    root->insert(0, root_->keys[0], root_);
    root->insert(1, sibling->keys[0], sibling);
    root_ = std::move(root);
  }
}

std::optional<Block> BlockMap::take(uint64_t start) {
  if (root_ == nullptr) return std::nullopt;
  const std::optional<Block> block = take_below(root_, start);
  while (!root_->is_leaf && root_->count == 1) {
    root_ = NodePointer(static_cast<BlockBranch&>(*root_).items[0]);
  }
  if (root_->count == 0) root_ = nullptr;
  return block;
}

void BlockMap::erase(uint64_t start, uint64_t end) {
  while (const std::optional<Block> block = last_in(start, end)) take(block->start);
}

void BlockMap::cut(uint64_t start, uint64_t end) {
  while (const std::optional<Block> found = last_in(start, end)) {
    const Block old = *take(found->start);
    const uint64_t old_end = old.start + old.size;
    if (old.start < start) insert({old.start, start - old.start, old.serial, old.origin});
    if (old_end > end) insert({end, old_end - end, old.serial, old.origin});
  }
}

}  // namespace memprof::record
