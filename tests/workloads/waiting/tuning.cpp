#include <array>
#include <bit>

#include "workloads/waiting/loops.h"

LOOP(chase) {
  const uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i) at = words[at];
  return data.state = at;
}

/// Each hop waits for arithmetic on the one before.
LOOP(chase_math) {
  const uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i) {
    uint64_t mixed = words[at];
    // The two factors are each other's inverse, which the compiler must not see.
    for (int round = 0; round < 8; ++round) {
      mixed *= 0x9e3779b97f4a7c15;
      asm("" : "+r"(mixed));
      mixed *= 0xf1de83e19937733d;
      asm("" : "+r"(mixed));
    }
    at = mixed;
  }
  return data.state = at;
}

LOOP(gather) {
  auto [words, mask, state] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) sum += words[next_random(state) & mask];
  data.state = state;
  return sum;
}

LOOP(scatter) {
  auto [words, mask, state] = data;
  for (uint64_t i = 0; i < kSteps; ++i) words[next_random(state) & mask] = i;
  return data.state = state;
}

/// One word of each line, in order.
LOOP(line_sum) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, at += kLineWords) sum += words[at & mask];
  data.state = at;
  return sum;
}

LOOP(word_sum) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) sum += words[at & mask];
  data.state = at;
  return sum;
}

LOOP(line_fill) {
  auto [words, mask, at] = data;
  for (uint64_t i = 0; i < kSteps; ++i, at += kLineWords) words[at & mask] = i;
  return data.state = at;
}

/// Steps of 67 lines.
LOOP(stride) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, at += 67 * kLineWords) sum += words[at & mask];
  data.state = at;
  return sum;
}

/// A sweep that arithmetic keeps slow enough for the prefetcher.
LOOP(slow_sweep) {
  auto [words, mask, at] = data;
  uint64_t hash = 0;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    hash = (hash ^ words[at & mask]) * 0x100000001b3;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
  }
  data.state = at;
  return hash;
}

/// A sweep with a branch that no predictor can learn.
LOOP(branchy_sweep) {
  auto [words, mask, at] = data;
  uint64_t state = at;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    if (((words[at & mask] ^ next_random(state)) & 64) == 0) continue;
    sum += i;
    asm volatile("" : "+r"(sum));
  }
  data.state = at;
  return sum;
}

/// Independent look-ups with linear probing.
LOOP(hash_lookup) {
  auto [words, mask, state] = data;
  uint64_t found = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t key = next_random(state);
    uint64_t slot = (key * 0x9e3779b97f4a7c15) >> 20 & mask;
    while ((words[slot] ^ key >> 8) % 4 == 0) slot = (slot + 1) & mask;
    found += slot;
  }
  data.state = state;
  return found;
}

/// Walks from the root of an implicit tree to a leaf. A step is one node.
LOOP(tree_walk) {
  auto [words, mask, state] = data;
  uint64_t node = 1;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t value = words[node];
    sum += value;
    node = 2 * node + ((value ^ next_random(state)) >> 9 & 1);
    node = node > mask ? 1 : node;
    asm("" : "+r"(node));
  }
  data.state = state;
  return sum;
}

/// Independent loads, each followed by floating-point work.
LOOP(gather_math) {
  auto [words, mask, state] = data;
  double sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const auto x = static_cast<double>(static_cast<int64_t>(words[next_random(state) & mask]));
    sum += (((x * 0.3 + 1.5) * x + 2.5) * x + 0.7) / (x + 3);
  }
  data.state = state;
  return std::bit_cast<uint64_t>(sum);
}

/// A radix sort's pass: a sweep that appends each element to one of 64 buckets.
LOOP(radix_pass) {
  static std::array<uint64_t, 64> ends = {};
  const uint64_t half = (data.mask + 1) / 2;
  const uint64_t bucket_words = half / ends.size();
  uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    const uint64_t value = words[at & (half - 1)];
    const uint64_t bucket = value % ends.size();
    words[half + bucket * bucket_words + (ends[bucket]++ & (bucket_words - 1))] = value;
  }
  return data.state = at;
}

std::span<const Loop> tuning_loops() {
  static constexpr auto kLoops = std::to_array<Loop>({
      {"chase", link_lines, loop_chase},
      {"chase_math", link_lines, loop_chase_math},
      {"gather", fill_randomly, loop_gather},
      {"scatter", fill_randomly, loop_scatter},
      {"line_sum", fill_randomly, loop_line_sum},
      {"word_sum", fill_randomly, loop_word_sum},
      {"line_fill", fill_randomly, loop_line_fill},
      {"stride", fill_randomly, loop_stride},
      {"slow_sweep", fill_randomly, loop_slow_sweep},
      {"branchy_sweep", fill_randomly, loop_branchy_sweep},
      {"hash_lookup", fill_randomly, loop_hash_lookup},
      {"tree_walk", fill_randomly, loop_tree_walk},
      {"gather_math", fill_randomly, loop_gather_math},
      {"radix_pass", fill_randomly, loop_radix_pass},
  });
  return kLoops;
}
