#include "record/heap/process.h"

#include <bit>

namespace memprof::record {

ProcessHeap ProcessHeap::fork() const {
  ProcessHeap child;
  child.paused = paused;
  child.mappings_ = mappings_;
  child.large_ = large_;
  child.small_ = small_;
  child.named_ = named_;
  child.doubted_before_ = doubted_before_;
  return child;
}

void ProcessHeap::allocate(const Block& block) {
  SmallBlocks::can_hold(block) ? small_.insert(block) : large_.insert(block);
}

void ProcessHeap::release(uint64_t start) {
  // Both may have one, if a release went unseen.
  const std::optional<Block> block = newer(small_.take(start), large_.take(start));
  if (!named_[0].empty()) erase_names(0, start, start + (block ? block->size : 0));
}

void ProcessHeap::map(const Block& block) {
  unmap(block.start, block.start + block.size);
  mappings_.insert(block);
}

void ProcessHeap::unmap(uint64_t start, uint64_t end) {
  mappings_.cut(start, end);
  for (BlockMap& names : named_) names.cut(start, end);
}

void ProcessHeap::erase_names(size_t first_depth, uint64_t start, uint64_t end) {
  for (size_t depth = first_depth; depth < named_.size(); ++depth) {
    while (const std::optional<Block> found = named_[depth].last_in(start, end)) {
      // A named block that holds the range and more, such as a whole heap, outlives it.
      if (found->start <= start && found->start + found->size >= end && found->size > end - start) {
        break;
      }
      const Block old = *named_[depth].take(found->start);
      erase_names(depth + 1, old.start, old.start + old.size);
    }
  }
}

void ProcessHeap::name(const Block& block) {
  erase_names(0, block.start, block.start + block.size);
  size_t depth = 0;
  while (depth + 1 < named_.size() && named_[depth].at(block.start)) ++depth;
  named_[depth].insert(block);
}

void ProcessHeap::unname(uint64_t start) {
  for (size_t depth = named_.size(); depth-- > 0;) {
    if (const std::optional<Block> old = named_[depth].take(start)) {
      return erase_names(depth + 1, start, start + old->size);
    }
  }
}

void ProcessHeap::start_thread(uint32_t tid, uint64_t thread_pointer) {
  threads_[tid] = {thread_pointer, {}};
}

void ProcessHeap::add_thread_local(uint32_t tid, const Block& block) {
  threads_[tid].tls_blocks.push_back(block.start);
  allocate(block);
}

void ProcessHeap::end_thread(uint32_t tid) {
  const auto thread = threads_.find(tid);
  if (thread == threads_.end()) return;
  for (const uint64_t start : thread->second.tls_blocks) release(start);
  threads_.erase(thread);
}

uint64_t ProcessHeap::thread_pointer(uint32_t tid) const {
  const auto thread = threads_.find(tid);
  return thread == threads_.end() ? 0 : thread->second.pointer;
}

void ProcessHeap::doubt(uint8_t width, uint64_t serial) {
  for (size_t bits = 0; bits <= std::min(width, wire::kDoubtAll); ++bits) {
    doubted_before_[bits] = std::max(doubted_before_[bits], serial);
  }
}

std::optional<Block> ProcessHeap::block_at(uint64_t address, uint8_t doubted_width) const {
  std::optional<Block> block;
  for (size_t depth = named_.size(); depth-- > 0 && !block;) {
    block = named_[depth].at(address);
  }
  if (!block) block = newer(small_.at(address), large_.at(address));
  const size_t width = !block ? wire::kDoubtAll : std::bit_width(block->size);
  if (!block) block = mappings_.at(address);
  if (!block || block->origin == kNoOrigin || width <= doubted_width ||
      block->serial < doubted_before_[width]) {
    return std::nullopt;
  }
  return block;
}

}  // namespace memprof::record
