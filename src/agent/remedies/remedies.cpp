#include "agent/remedies/remedies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "agent/heap/events.h"
#include "agent/remedies/kept.h"
#include "agent/remedies/pool.h"

namespace memprof::agent::remedy {
namespace {

using Remedy = RemedyRule::Remedy;
using Target = RemedyRule::Target;

/// A copy, which the other processes of the trial do not disturb.
MEMPROF_LARGE constinit std::array<RemedyRule, kMostRemedyRules> own_rules = {};
constinit size_t own_rule_count = 0;
constinit std::array<RuleSet, 4> rules_by_remedy = {};

RuleSet those_that(Remedy remedy, RuleSet rules) {
  return rules & rules_by_remedy[static_cast<size_t>(remedy)];
}

/// Written once, so that threads do not fight over the line.
void raise_flag(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag = true;
}

void* note_applied(void* block) {
  if (block != nullptr) raise_flag(process.shared.header->trial.has_applied);
  return block;
}

size_t round_up(size_t size, size_t grain) {
  return (size + grain - 1) & -grain;
}

/// The range grows to whole pages, so that the allocator's own mapping stays in one piece.
void ask_for_huge_pages(uint64_t start, size_t size) {
  const uint64_t first = start & -arch::page_bytes();
  if (system_call(SYS_madvise, first, round_up(start + size, arch::page_bytes()) - first,
                  MADV_HUGEPAGE) == 0) {
    raise_flag(process.shared.header->trial.has_applied);
  }
}

void apply_to_global(const RemedyRule& rule) {
  for (const link_map* module = &executable_module(); module != nullptr; module = module->l_next) {
    const char* path = module == &executable_module() ? "/proc/self/exe" : module->l_name;
    struct stat status = {};
    if (system_call(SYS_newfstatat, AT_FDCWD, path, &status) != 0 || status.st_ino != rule.inode)
      continue;
    raise_flag(process.shared.header->trial.has_matched);
    ask_for_huge_pages(module->l_addr + rule.address, rule.most_bytes);
  }
}

RuleSet matching_rules(const arch::FrameRegisters& call, Target target, size_t size) {
  RuleSet by_size = 0;
  for (size_t i = 0; i < own_rule_count; ++i) {
    const RemedyRule& rule = own_rules[i];
    if (rule.target == target && size >= rule.least_bytes && size <= rule.most_bytes)
      by_size |= 1U << i;
  }
  if (by_size == 0) return 0;
  const Hook hook(Mode::kTrying);
  const RuleSet rules = by_size & hook.origin(call) >> 1;
  if (rules != 0) raise_flag(process.shared.header->trial.has_matched);
  return rules;
}

void* supply_unzeroed(RuleSet rules, const Request& request) {
  if (those_that(Remedy::kPad, rules) != 0) {
    const size_t alignment = std::max<size_t>(request.alignment, arch::line_bytes());
    return next().plain.memalign(alignment, round_up(request.size, alignment));
  }
  const size_t size = round_up(request.size, request.alignment);
  if (const RuleSet pooling = those_that(Remedy::kPool, rules)) {
    Thread* thread = thread_if_met();
    return thread != nullptr
               ? take_from_pool(*thread, own_rules[std::countr_zero(pooling)].pool, size)
               : nullptr;
  }
  return those_that(Remedy::kReuse, rules) != 0 ? take_kept_block(size, request.alignment)
                                                : nullptr;
}

}  // namespace

void prepare() {
  wire::Trial& trial = process.shared.header->trial;
  if (!next().allocator_is_libc && !next().program_has_malloc) trial.has_new_malloc = true;
  own_rule_count = std::min<size_t>(trial.rule_count, own_rules.size());
  for (size_t i = 0; i < own_rule_count; ++i) {
    const RemedyRule& rule = own_rules[i] = trial.rules[i];
    // Another allocator has more ways to free a block than the agent can see, and heeds its size.
    const bool needs_glibc = rule.target == Target::kHeap && rule.remedy != Remedy::kHugePages;
    if (needs_glibc && !next().allocator_is_libc) continue;
    rules_by_remedy[static_cast<size_t>(rule.remedy) % rules_by_remedy.size()] |= 1U << i;
    if (rule.target == Target::kGlobal) apply_to_global(rule);
  }
  if (those_that(Remedy::kPool, ~0U) != 0) reserve_pools();
  holds_memory = (those_that(Remedy::kPool, ~0U) | those_that(Remedy::kReuse, ~0U)) != 0;
}

uint32_t origin_of(std::span<const uint64_t> stack) {
  RuleSet rules = 0;
  for (size_t i = 0; i < own_rule_count; ++i) {
    const RemedyRule& rule = own_rules[i];
    bool fits = rule.call_count <= std::min(stack.size(), rule.calls.size());
    for (size_t depth = 0; fits && depth < rule.call_count; ++depth) {
      const link_map* module = module_at(stack[depth]).module;
      fits = module != nullptr && stack[depth] - 1 - module->l_addr == rule.calls[depth];
    }
    if (fits) rules |= 1U << i;
  }
  static_assert(kMostRemedyRules < wire::kOriginBits);
  return rules << 1 | 1;
}

RuleSet rules_for_block(const arch::FrameRegisters& call, size_t size) {
  return matching_rules(call, Target::kHeap, size);
}

RuleSet rules_for_mapping(const arch::FrameRegisters& call, size_t size) {
  return matching_rules(call, Target::kMapping, size);
}

void* supply_block(RuleSet rules, const Request& request) {
  if (rules == 0 || !std::has_single_bit(request.alignment)) return nullptr;
  void* block = note_applied(supply_unzeroed(rules, request));
  if (block != nullptr && request.is_zeroed) std::memset(block, 0, request.size);
  return block;
}

void* supply_mapping(RuleSet rules, size_t size) {
  void* start = those_that(Remedy::kReuse, rules) != 0 ? take_kept_mapping(size) : nullptr;
  if (start == nullptr) return nullptr;
  system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE);
  return note_applied(std::memset(start, 0, round_up(size, arch::page_bytes())));
}

void adopt_block(RuleSet rules, void* block, size_t size) {
  if (block == nullptr) return;
  if (those_that(Remedy::kHugePages, rules) != 0)
    ask_for_huge_pages(reinterpret_cast<uintptr_t>(block), size);
  if (those_that(Remedy::kReuse, rules) != 0) keep_track_of_block(block, size);
}

void adopt_mapping(RuleSet rules, void* start, size_t size) {
  if (those_that(Remedy::kHugePages, rules) != 0)
    ask_for_huge_pages(reinterpret_cast<uintptr_t>(start), size);
  if (those_that(Remedy::kReuse, rules) != 0) keep_track_of_mapping(start, size);
}

bool take_back_block(void* block) {
  if (pooled_size(block) != 0) {
    return_to_pool(block);
    return true;
  }
  return those_that(Remedy::kReuse, ~0U) != 0 &&
         next().malloc_usable_size(block) >= kLeastKeptBytes && put_aside_block(block);
}

void* reallocate(const arch::FrameRegisters& call, void* block, size_t size) {
  const Allocator& real = next().plain;
  const size_t pooled = pooled_size(block);
  if (size != 0 && size <= pooled) return block;
  const RuleSet rules = size != 0 ? rules_for_block(call, size) : 0;
  const size_t old_size = usable_size(block);
  if (size != 0 && size <= old_size && those_that(Remedy::kReuse, rules) != 0) return block;
  void* moved = supply_block(rules, {size});
  if (moved == nullptr && pooled == 0) {
    if (holds_memory) lose_track_of_block(block);
    moved = real.realloc(block, size);
    adopt_block(rules, moved, size);
    return moved;
  }
  if (moved == nullptr && size != 0 && (moved = real.malloc(size)) == nullptr) return nullptr;
  if (block == nullptr) return moved;
  if (moved != nullptr) std::memcpy(moved, block, std::min(old_size, size));
  if (!take_back_block(block)) real.free(block);
  return moved;
}

size_t usable_size(void* block) {
  const size_t pooled = pooled_size(block);
  return pooled != 0 ? pooled : next().malloc_usable_size(block);
}

}  // namespace memprof::agent::remedy
