#include "agent/probe/timed_memory.h"

#ifdef __x86_64__

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include <gmock/gmock.h>

#include "agent/probe/stopwatch.h"

namespace memprof::agent::sampling {
namespace {

constexpr uint32_t kHit = 30;
constexpr uint32_t kFromL3 = 80;
constexpr uint32_t kFromMemory = 400;

uint32_t first_touch_cycles = 0;
std::set<uint64_t> touched_lines;

}  // namespace

// The stopwatch of a machine on which only the first touch of a line is slow.
uint32_t time_load(uint64_t /*ip*/, uint64_t address) {
  return touched_lines.insert(address / 64).second ? first_touch_cycles : kHit;
}
float time_hits() {
  return kHit;
}
uint32_t time_strides(uint64_t /*address*/, int64_t /*stride*/, uint32_t /*warm_up*/,
                      uint32_t /*counted*/) {
  return first_touch_cycles;
}

namespace {

using testing::Each;
using testing::IsEmpty;
using testing::Not;

/// A loop of three instructions that goes round 256 places.
class Laps : public testing::Test {
 protected:
  Laps() { std::iota(order.begin(), order.end(), 0); }
  void shuffle() { std::shuffle(order.begin(), order.end(), std::mt19937(1)); }

  std::vector<uint32_t> timings(int laps, uint32_t first_touch) {
    first_touch_cycles = first_touch;
    touched_lines.clear();
    memory->begin_run(true);
    for (int lap = 0; lap < laps; ++lap) {
      for (const size_t place : order) {
        uint64_t value = 0;
        EXPECT_TRUE(
            memory->load(0x1000, reinterpret_cast<uint64_t>(&table[place * spacing]), &value, 8));
        for (int step = 0; step < 3; ++step) memory->advance();
      }
    }
    std::vector<uint32_t> cycles;
    for (const wire::TimedLoad& load : memory->timed_loads()) cycles.push_back(load.cycles);
    return cycles;
  }

  size_t spacing = 8;  ///< In words.
  std::vector<size_t> order = std::vector<size_t>(256);
  std::vector<uint64_t> table = std::vector<uint64_t>(order.size() * 8, 1);
  std::unique_ptr<TimedMemory> memory = std::make_unique<TimedMemory>();
};

TEST_F(Laps, TheThirdReplacesTheTimingsOfTheFirst) {
  shuffle();
  EXPECT_THAT(timings(2, kFromL3), AllOf(Not(IsEmpty()), Each(kFromL3)));
  EXPECT_THAT(timings(3, kFromL3), AllOf(Not(IsEmpty()), Each(kHit)));
}

TEST_F(Laps, AFirstThatMissesKeepsItsTimings) {
  shuffle();
  EXPECT_THAT(timings(3, kFromMemory), AllOf(Not(IsEmpty()), Each(kFromMemory)));
}

TEST_F(Laps, AWalkFromLineToLineIsTimedOnlyWhenItComesBack) {
  EXPECT_THAT(timings(1, kFromL3), IsEmpty());
  EXPECT_THAT(timings(2, kFromL3), AllOf(Not(IsEmpty()), Each(kHit)));
}

TEST_F(Laps, TheMissesOfASweepAreLeftOut) {
  spacing = 4;
  EXPECT_THAT(timings(1, kFromMemory), IsEmpty());
  EXPECT_THAT(timings(1, kHit), AllOf(Not(IsEmpty()), Each(kHit)));
}

TEST_F(Laps, FieldsThatCameWithTheFirstOfTheirRecordAreNoHits) {
  constexpr size_t kRecordWords = 128;
  table.resize(order.size() * kRecordWords);
  shuffle();
  for (const uint32_t first_touch : {kFromL3, kFromMemory}) {
    first_touch_cycles = first_touch;
    touched_lines.clear();
    memory->begin_run(true);
    for (const size_t place : order) {
      for (uint64_t field = 0; field < 3; ++field) {
        const auto address = reinterpret_cast<uint64_t>(&table[place * kRecordWords + 16 * field]);
        if (field != 0) touched_lines.insert(address / 64);
        uint64_t value = 0;
        memory->load(0x1000 + field, address, &value, 8);
        for (int step = 0; step < 3; ++step) memory->advance();
      }
    }
    const auto timed = memory->timed_loads();
    EXPECT_FALSE(timed.empty());
    EXPECT_EQ(std::ranges::count(timed, kHit, &wire::TimedLoad::cycles), 0);
  }
}

}  // namespace
}  // namespace memprof::agent::sampling

#endif
