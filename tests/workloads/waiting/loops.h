#pragma once

// Loops whose true waiting can be measured. Each does the same work for a step whatever the size of
// its data, so its twin over 16 KiB shows what it would take with all of that in the first cache.

#include <cstdint>
#include <span>
#include <string_view>

struct Data {
  uint64_t* words = nullptr;
  uint64_t mask = 0;   ///< The number of words, a power of two, less one.
  uint64_t state = 1;  ///< Where the last call left off.
};

struct Loop {
  std::string_view name;
  void (*prepare)(Data& data);
  uint64_t (*run)(Data& data);  ///< Takes kSteps steps.
};

inline constexpr uint64_t kSteps = 1 << 15;
inline constexpr uint64_t kLineWords = 8;

inline uint64_t next_random(uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 33;
}

void fill_randomly(Data& data);
/// Makes the first word of each line the index of another, in one random cycle.
void link_lines(Data& data);

/// Those on which the estimate was tuned, and those written after it was fixed.
std::span<const Loop> tuning_loops();
std::span<const Loop> held_out_loops();

// A report finds a loop by the name of its function.
#define LOOP(name) extern "C" [[gnu::noinline]] uint64_t loop_##name(Data& data)
