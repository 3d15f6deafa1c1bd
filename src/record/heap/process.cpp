#include "record/heap/process.h"

#include <bit>

namespace memprof::record {
namespace {

constexpr unsigned kYoungBits = 12;
/// Most processes allocate too little to repay the table.
constexpr uint64_t kAllocationsBeforeYoung = 1024;
/// Searching the table is linear; this many searches cost about as much as emptying it.
constexpr uint32_t kYoungSearches = 32;

size_t young_slot(uint64_t start) {
  return start * 0x9e3779b97f4a7c15 >> (64 - kYoungBits);
}

}  // namespace

ProcessHeap ProcessHeap::fork() {
  settle_young();
  ProcessHeap child;
  child.paused = paused;
  child.mappings_ = mappings_;
  child.heap_ = heap_;
  child.named_ = named_;
  child.doubted_before_ = doubted_before_;
  return child;
}

void ProcessHeap::allocate(const Block& block) {
  if (young_.empty()) {
    if (++allocations_ < kAllocationsBeforeYoung) return heap_.insert(block);
    young_.resize(size_t{1} << kYoungBits);
  }
  Block& slot = young_[young_slot(block.start)];
  if (slot.size == 0) {
    ++young_count_;
  } else {
    heap_.insert(slot);
  }
  slot = block;
}

void ProcessHeap::release(uint64_t start) {
  uint64_t size = 0;
  if (Block* slot = young_count_ == 0 ? nullptr : &young_[young_slot(start)];
      slot != nullptr && slot->start == start && slot->size != 0) {
    size = std::exchange(slot->size, 0);
    --young_count_;
  } else if (const std::optional<Block> block = heap_.take(start)) {
    size = block->size;
  }
  if (!named_[0].empty()) erase_names(0, start, start + size);
}

void ProcessHeap::settle_young() {
  young_searches_ = 0;
  if (young_count_ == 0) return;
  for (Block& slot : young_) {
    if (slot.size != 0) heap_.insert(slot);
    slot.size = 0;
  }
  young_count_ = 0;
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
  heap_.insert(block);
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

std::optional<Block> ProcessHeap::heap_block_at(uint64_t address) {
  if (young_count_ != 0 && ++young_searches_ > kYoungSearches) settle_young();
  std::optional<Block> newest = heap_.at(address);
  if (young_count_ == 0) return newest;
  for (const Block& block : young_) {
    if (address - block.start < block.size && (!newest || block.serial > newest->serial)) {
      newest = block;
    }
  }
  return newest;
}

std::optional<Block> ProcessHeap::block_at(uint64_t address, uint8_t doubted_width) {
  std::optional<Block> block;
  for (size_t depth = named_.size(); depth-- > 0 && !block;) {
    block = named_[depth].at(address);
  }
  if (!block) block = heap_block_at(address);
  const size_t width = !block ? wire::kDoubtAll : std::bit_width(block->size);
  if (!block) block = mappings_.at(address);
  if (!block || block->origin == kNoOrigin || width <= doubted_width ||
      block->serial < doubted_before_[width]) {
    return std::nullopt;
  }
  return block;
}

}  // namespace memprof::record
