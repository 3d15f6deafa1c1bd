#include <algorithm>

#include <gmock/gmock.h>

#include "record/timer/probe_latencies.h"

namespace memprof::record {
namespace {

using testing::Each;

constexpr uint64_t kLoadIp = 0x1000;

class Latencies : public testing::Test {
 protected:
  /// Adds a probe of one instruction. An address is its own object.
  void probe(uint64_t time_ms, uint64_t object, int count, float latency_ns, bool hops = false) {
    const Probe one = {
        .time_ns = time_ms * kMillisecondNs,
        .pid = 1,
        .loads = std::vector<ProbedLoad>(count, {kLoadIp, object, latency_ns - 1.25F, hops})};
    latencies.add(one, [](uint64_t addr) { return addr; });
  }

  std::vector<uint64_t> drawn(uint64_t time_ms, uint64_t object, uint64_t ip = kLoadIp,
                              Operation operation = Operation::kLoad) {
    const Sample sample = {.time_ns = time_ms * kMillisecondNs,
                           .pid = 1,
                           .ip = ip,
                           .data_src = DataSource::decoded(operation, false).bits()};
    std::vector<uint64_t> draws(100);
    for (uint64_t& draw : draws) draw = latencies.latency_of(sample, object);
    return draws;
  }

  ProbeLatencies latencies;
};

TEST_F(Latencies, KeepsTheObjectsOfOneInstructionApart) {
  probe(10, 1, 8, 3);
  probe(10, 2, 8, 200);
  EXPECT_THAT(drawn(10, 1), Each(3));
  EXPECT_THAT(drawn(10, 2), Each(200));
}

TEST_F(Latencies, LendsNothingToOtherObjectsInstructionsStoresOrTimes) {
  probe(10, 1, 8, 200);
  EXPECT_THAT(drawn(10, 2), Each(0));
  EXPECT_THAT(drawn(10, 1, kLoadIp + 4), Each(0));
  EXPECT_THAT(drawn(10, 1, kLoadIp, Operation::kStore), Each(0));
  EXPECT_THAT(drawn(2000, 1), Each(0));
  EXPECT_FALSE(latencies.any());
}

TEST_F(Latencies, FollowsAChangeOfPhase) {
  for (uint64_t ms = 0; ms < 800; ms += 4) probe(ms, 1, 32, ms < 400 ? 4 : 150);
  EXPECT_THAT(drawn(200, 1), Each(4));
  EXPECT_THAT(drawn(600, 1), Each(150));
}

TEST_F(Latencies, SpreadsCostByTimeRatherThanByCount) {
  for (const uint64_t ms : {10, 20}) {
    probe(ms, 1, 30, 10);
    probe(ms, 1, 10, 100);
  }
  EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn(10, 1), 100)), 76, 3);
}

TEST_F(Latencies, GivesAChaseTheMeanOfItsHops) {
  for (const uint64_t ms : {10, 20}) {
    probe(ms, 1, 20, 14, true);
    probe(ms, 1, 12, 160, true);
  }
  EXPECT_THAT(drawn(10, 1), Each(testing::AllOf(testing::Ge(66), testing::Le(69))));
}

TEST_F(Latencies, AveragesOutTheStepsOfTheClock) {
  for (uint64_t ms = 0; ms < 20; ++ms) probe(ms, 1, 1, ms % 2 == 0 ? -3 : 7);
  EXPECT_THAT(drawn(10, 1), Each(2));
}

TEST_F(Latencies, LeavesOutAProbeThatFoundTheCachesCold) {
  for (uint64_t ms = 0; ms < 10; ++ms) probe(ms, 1, 32, ms == 4 ? 150 : 5);
  EXPECT_THAT(drawn(4, 1), Each(5));
}

TEST_F(Latencies, InventsNoMissesFromTheFewProbesOfABusyMachine) {
  for (const int misses : {1, 8}) {
    const auto object = static_cast<uint64_t>(misses);
    probe(10, object, 32 - misses, 2);
    probe(10, object, misses, 300);
    EXPECT_THAT(drawn(10, object), Each(0));
    probe(200, object, 32, 2);
    EXPECT_THAT(drawn(10, object), Each(2));
  }
}

TEST_F(Latencies, DiscountsTheMissesThatAnInterruptCauses) {
  for (uint64_t ms = 0; ms < 10; ++ms) probe(ms, 1, 32, 2);
  probe(10, 1, 2, 200);
  EXPECT_THAT(drawn(10, 1), Each(2));
}

}  // namespace
}  // namespace memprof::record
