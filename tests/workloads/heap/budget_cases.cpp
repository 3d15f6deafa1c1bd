// Cases that allocate far faster than the agent can follow.

#include <sys/wait.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "memprof/annotate.h"
#include "workloads/heap/claims.h"

namespace {

/// Time for the recorder to find the blocks that live on, even on a busy machine.
void let_them_age() {
  usleep(300'000);
}

/// All come from one stack, and only their fate tells them apart.
[[gnu::noinline]] std::vector<Allocation> keep_a_few_of_many() {
  std::vector<Allocation> kept;
  kept.reserve(100);
  for (size_t i = 1; i <= 300'000; ++i) {
    const Allocation block = from_malloc(24 + i % 7 * 16);
    i % 3001 == 0 || i == 300'000 ? kept.push_back(block) : std::free(block.start);
  }
  return kept;
}

void survivors() {
  std::array<std::vector<Allocation>, 4> kept;
  {
    std::vector<std::jthread> threads;
    for (auto& own : kept) threads.emplace_back([&own] { own = keep_a_few_of_many(); });
  }
  let_them_age();
  for (const auto& own : kept) {
    for (const Allocation& block : own) {
      claim(block, block.size - 1);
      std::free(block.start);
      claim_nothing_at(block);
    }
  }
}

void forks_with_young() {
  const std::vector<Allocation> kept = keep_a_few_of_many();
  const bool is_child = fork() == 0;
  if (!is_child) wait(nullptr);
  if (!is_child) let_them_age();
  for (const Allocation& block : kept) claim(block);
  for (const Allocation& block : kept) std::free(block.start);
  claim_nothing_at(kept.back());
  if (is_child) _exit(0);
}

void names_a_young_block() {
  const Allocation block = keep_a_few_of_many().back();
  memprof_name_block(static_cast<char*>(block.start) + 8, 8, "inner");
  claim({block.start, 8}, 8);
  std::free(block.start);
  claim_nothing_at(block, 8);
}

/// More threads than CPUs free each other's blocks, some young and some old. None may be left.
void swaps_young_blocks() {
  static std::array<std::atomic<void*>, 2048> places;
  {
    std::vector<std::jthread> threads;
    for (uint64_t seed = 1; seed <= 8; ++seed) {
      threads.emplace_back([random = seed]() mutable {
        for (int i = 0; i < 400'000; ++i) {
          random = random * 6364136223846793005 + 1442695040888963407;
          const size_t place = (random >> 53) >> (random >> 40) % 8;
          std::free(places[place].exchange(from_malloc(40).start));
        }
      });
    }
  }
  let_them_age();
  for (void* block : places) {
    if (block != nullptr) claim({block, 40});
  }
  for (void* block : places) std::free(block);
  for (void* block : places) {
    if (block != nullptr) claim_nothing_at({block});
  }
}

}  // namespace

Cases budget_cases() {
  return {{"survivors", survivors},
          {"forks_with_young", forks_with_young},
          {"names_a_young_block", names_a_young_block},
          {"swaps_young_blocks", swaps_young_blocks}};
}
