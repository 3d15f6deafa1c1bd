#pragma once

// What `memprof try` does to a program. The hooks of malloc and mmap come here in a trial, and the
// blocks whose size and stack a rule names are padded, pooled, kept or put on huge pages.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "arch/host.h"

namespace memprof::agent::remedy {

/// A bit for each rule.
using RuleSet = uint32_t;

struct Request {
  size_t size = 0;
  size_t alignment = 1;
  bool is_zeroed = false;
};

/// Once in each program image.
void prepare();
/// The rules that fit a stack, as a number that is not 0 and can stand for its id.
uint32_t origin_of(std::span<const uint64_t> stack);

RuleSet rules_for_block(const arch::FrameRegisters& call, size_t size);
RuleSet rules_for_mapping(const arch::FrameRegisters& call, size_t size);
/// Null if the allocator is to serve the request as usual.
void* supply_block(RuleSet rules, const Request& request);
void* supply_mapping(RuleSet rules, size_t size);
/// For what the allocator, or the kernel, has just given.
void adopt_block(RuleSet rules, void* block, size_t size);
void adopt_mapping(RuleSet rules, void* start, size_t size);

/// Whether any block may be pooled or kept. It stays set when the trial has ended.
inline constinit std::atomic<bool> holds_memory = false;

/// True if the block is now the agent's, and must not be freed. For mappings, see kept.h.
bool take_back_block(void* block);

void* reallocate(const arch::FrameRegisters& call, void* block, size_t size);
size_t usable_size(void* block);

/// `as_usual()` calls the allocator.
template <class Allocate>
[[gnu::noinline]] void* allocate(arch::FrameRegisters call, Request request, Allocate as_usual) {
  const RuleSet rules = rules_for_block(call, request.size);
  if (rules == 0) return as_usual();
  if (void* block = supply_block(rules, request)) return block;
  void* block = as_usual();
  adopt_block(rules, block, request.size);
  return block;
}

}  // namespace memprof::agent::remedy
