// Written after the estimate was fixed. Do not tune it on these; write new ones when it changes.

#include <array>
#include <bit>
#include <utility>

#include "workloads/waiting/loops.h"

/// A list whose nodes have a value to sum.
LOOP(list_sum) {
  const uint64_t* words = data.words;
  uint64_t at = data.state;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    sum += words[at + 3];
    at = words[at];
  }
  data.state = at;
  return sum;
}

/// Four chases at once.
LOOP(four_chases) {
  static std::array<uint64_t, 4> cursors = {0, 8, 16, 24};
  const uint64_t* words = data.words;
  auto [a, b, c, d] = cursors;
  for (uint64_t i = 0; i < kSteps; ++i) {
    a = words[a];
    b = words[b];
    c = words[c];
    d = words[d];
  }
  cursors = {a, b, c, d};
  return a;
}

LOOP(histogram) {
  auto [words, mask, state] = data;
  for (uint64_t i = 0; i < kSteps; ++i) ++words[next_random(state) & mask];
  return data.state = state;
}

/// A gather whose indices are swept from the same array.
LOOP(indexed_gather) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) sum += words[words[at & mask] & mask];
  data.state = at;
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

/// Three streams, of which one is written.
LOOP(triad) {
  const uint64_t quarter = (data.mask + 1) / 4;
  uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    const uint64_t place = at & (quarter - 1);
    words[place] = words[quarter + 64 + place] + 3 * words[2 * quarter + 128 + place];
  }
  return data.state = at;
}

LOOP(backward_sweep) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, at -= 4) sum ^= words[at & mask];
  data.state = at;
  return sum;
}

/// One field of records of 200 bytes.
LOOP(field_update) {
  auto [words, mask, at] = data;
  for (uint64_t i = 0; i < kSteps; ++i, at += 25) words[at & mask] += i;
  return data.state = at;
}

/// A step is one comparison, whose outcome is as random as in a search for a random key.
LOOP(binary_search) {
  auto [words, mask, state] = data;
  uint64_t low = 0;
  uint64_t half = (mask + 1) / 2;
  for (uint64_t i = 0; i < kSteps; ++i) {
    if (((words[low + half] ^ next_random(state)) & 32) != 0) {
      low += half;
      asm volatile("" : "+r"(low));
    }
    half /= 2;
    if (half != 0) continue;
    low = 0;
    half = (mask + 1) / 2;
  }
  data.state = state;
  return low;
}

/// Quicksort's partition: a step compares one element, and swaps it half of the time.
LOOP(partition) {
  auto [words, mask, at] = data;
  uint64_t state = at;
  uint64_t boundary = at / 2;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    if (((words[at & mask] ^ next_random(state)) & 16) == 0) continue;
    std::swap(words[at & mask], words[boundary++ & mask]);
  }
  return data.state = at;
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

/// A hash table with chains: a bucket, then its node, then a branch on the key.
LOOP(chained_lookup) {
  auto [words, mask, state] = data;
  uint64_t found = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t key = next_random(state);
    if (((words[words[key & mask] & mask] ^ key >> 20) & 7) != 0) continue;
    found += i;
    asm volatile("" : "+r"(found));
  }
  data.state = state;
  return found;
}

std::span<const Loop> held_out_loops() {
  static constexpr auto kLoops = std::to_array<Loop>({
      {"list_sum", link_lines, loop_list_sum},
      {"four_chases", link_lines, loop_four_chases},
      {"histogram", fill_randomly, loop_histogram},
      {"indexed_gather", fill_randomly, loop_indexed_gather},
      {"gather_math", fill_randomly, loop_gather_math},
      {"triad", fill_randomly, loop_triad},
      {"backward_sweep", fill_randomly, loop_backward_sweep},
      {"field_update", fill_randomly, loop_field_update},
      {"binary_search", fill_randomly, loop_binary_search},
      {"partition", fill_randomly, loop_partition},
      {"radix_pass", fill_randomly, loop_radix_pass},
      {"chained_lookup", fill_randomly, loop_chained_lookup},
  });
  return kLoops;
}
