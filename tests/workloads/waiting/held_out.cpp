// Written after the estimate was fixed. Do not tune it on these; write new ones when it changes.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "workloads/waiting/loops.h"

/// A list whose nodes are updated on the way.
LOOP(list_update) {
  uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i) {
    words[at + 5] += i;
    at = words[at];
  }
  return data.state = at;
}

LOOP(two_chases) {
  static std::array<uint64_t, 2> cursors = {0, 64};
  const uint64_t* words = data.words;
  auto [a, b] = cursors;
  for (uint64_t i = 0; i < kSteps; ++i) {
    a = words[a];
    b = words[b];
  }
  cursors = {a, b};
  return a;
}

/// A chase with a branch that no predictor can learn.
LOOP(branchy_chase) {
  static uint64_t state = 1;
  const uint64_t* words = data.words;
  uint64_t at = data.state;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    at = words[at];
    if (((at ^ next_random(state)) & 8) == 0) continue;
    sum += i;
    asm volatile("" : "+r"(sum));
  }
  data.state = at;
  return sum;
}

/// A Bloom filter with three probes for each key.
LOOP(bloom_filter) {
  auto [words, mask, state] = data;
  uint64_t found = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t key = next_random(state) * 0x9e3779b97f4a7c15;
    found += words[key >> 7 & mask] & words[key >> 21 & mask] & words[key >> 35 & mask] & 1;
  }
  data.state = state;
  return found;
}

/// A sparse row times a vector: indices and weights are swept, and the vector is gathered.
LOOP(sparse_dot) {
  auto [words, mask, at] = data;
  double sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, at += 2) {
    const auto weight = static_cast<double>(static_cast<int64_t>(words[(at + 1) & mask]));
    sum += weight * static_cast<double>(static_cast<int64_t>(words[words[at & mask] & mask]));
  }
  data.state = at;
  return std::bit_cast<uint64_t>(sum);
}

/// Independent loads, each followed by integer mixing.
LOOP(gather_mix) {
  auto [words, mask, state] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i) {
    uint64_t value = words[next_random(state) & mask];
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    sum += value ^ value >> 31;
  }
  data.state = state;
  return sum;
}

/// Fisher and Yates's shuffle.
LOOP(shuffle) {
  auto [words, mask, state] = data;
  static uint64_t at = 0;
  for (uint64_t i = 0; i < kSteps; ++i)
    std::swap(words[(at + i) & mask], words[next_random(state) & mask]);
  at += kSteps;
  return data.state = state;
}

/// Half of the array is copied to the other, two words at a time.
LOOP(copy) {
  const uint64_t half = (data.mask + 1) / 2;
  uint64_t* words = data.words;
  uint64_t at = data.state;
  for (uint64_t i = 0; i < kSteps; ++i, at += 2) {
    const uint64_t place = at & (half - 1);
    std::copy_n(&words[place], 2, &words[half + (place ^ 256)]);
  }
  return data.state = at;
}

LOOP(stencil) {
  auto [words, mask, at] = data;
  for (uint64_t i = 0; i < kSteps; ++i, ++at) {
    words[at & mask] =
        (words[(at + 1) & mask] + words[(at + 2) & mask] + words[(at + 3) & mask]) / 4;
  }
  return data.state = at;
}

/// Two fields of records of 96 bytes.
LOOP(record_scan) {
  auto [words, mask, at] = data;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSteps; ++i, at += 12) sum += words[at & mask] * words[(at + 1) & mask];
  data.state = at;
  return sum;
}

/// Stores down the columns of a matrix whose rows are 129 lines long.
LOOP(column_fill) {
  auto [words, mask, at] = data;
  for (uint64_t i = 0; i < kSteps; ++i, at += 129 * kLineWords) words[at & mask] = i;
  return data.state = at;
}

/// A heap's sift: a step takes the smaller of two children, and moves it up.
LOOP(heap_sift) {
  auto [words, mask, state] = data;
  uint64_t node = 1;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t child =
        2 * node + ((words[2 * node] ^ words[2 * node + 1] ^ next_random(state)) & 1);
    words[node] = words[child];
    node = child > mask / 2 ? 1 : child;
    asm("" : "+r"(node));
  }
  return data.state = state;
}

/// A merge sort's pass: a step takes the next element from one of two runs.
LOOP(merge) {
  static std::array<uint64_t, 3> cursors = {0, 0, 0};
  const uint64_t quarter = (data.mask + 1) / 4;
  uint64_t* words = data.words;
  uint64_t state = data.state;
  auto [left, right, out] = cursors;
  for (uint64_t i = 0; i < kSteps; ++i, ++out) {
    uint64_t value = words[left & (quarter - 1)];
    const uint64_t other = words[quarter + (right & (quarter - 1))];
    if (((value ^ other ^ next_random(state)) & 4) != 0) {
      value = other;
      asm volatile("" : "+r"(++right));
    } else {
      ++left;
    }
    words[2 * quarter + (out & (2 * quarter - 1))] = value;
  }
  cursors = {left, right, out};
  return data.state = state;
}

/// A table of counts, in which a key that is not there takes the slot.
LOOP(hash_insert) {
  auto [words, mask, state] = data;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const uint64_t key = next_random(state);
    uint64_t* slot = &words[(key * 0x9e3779b97f4a7c15) >> 24 & mask & ~uint64_t{1}];
    if (((slot[0] ^ key) & 24) == 0) {
      slot[0] = key;
      asm volatile("");
    }
    ++slot[1];
  }
  return data.state = state;
}

std::span<const Loop> held_out_loops() {
  static constexpr auto kLoops = std::to_array<Loop>({
      {"list_update", link_lines, loop_list_update},
      {"two_chases", link_lines, loop_two_chases},
      {"branchy_chase", link_lines, loop_branchy_chase},
      {"bloom_filter", fill_randomly, loop_bloom_filter},
      {"sparse_dot", fill_randomly, loop_sparse_dot},
      {"gather_mix", fill_randomly, loop_gather_mix},
      {"shuffle", fill_randomly, loop_shuffle},
      {"copy", fill_randomly, loop_copy},
      {"stencil", fill_randomly, loop_stencil},
      {"record_scan", fill_randomly, loop_record_scan},
      {"column_fill", fill_randomly, loop_column_fill},
      {"heap_sift", fill_randomly, loop_heap_sift},
      {"merge", fill_randomly, loop_merge},
      {"hash_insert", fill_randomly, loop_hash_insert},
  });
  return kLoops;
}
