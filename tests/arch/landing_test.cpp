#include "system/landing.h"

#include <numeric>

#include <gtest/gtest.h>

namespace memprof::system {
namespace {

/// The first instructions from the load on get these counts, on top of `each`.
std::optional<arch::Landing> judge(std::initializer_list<uint32_t> first, uint32_t each = 0) {
  LandingCounts counts = {};
  std::ranges::copy(first, counts.begin());
  for (uint32_t& count : counts) count += each;
  return judge_landings(counts);
}

TEST(Landing, IsWhereTheInterruptsGather) {
  EXPECT_EQ(judge({2, 190, 8}), arch::Landing());
  EXPECT_EQ(judge({0, 120}, 3), arch::Landing());
  EXPECT_EQ(judge({195, 5}), arch::kOnTheAccess);
  EXPECT_EQ(judge({120, 80}), (arch::Landing{0, 0, 1}));
  EXPECT_EQ(judge({0, 10, 60, 80, 50}), (arch::Landing{1, 3, 4}));
}

TEST(Landing, IsUnclearIfTheyDoNotGatherNearTheLoad) {
  EXPECT_EQ(judge({}, 8), std::nullopt);
  EXPECT_EQ(judge({0, 40}, 7), std::nullopt);
  EXPECT_EQ(judge({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 200}), std::nullopt);
  EXPECT_EQ(judge({0, 10}), std::nullopt);
}

TEST(Landing, IsMeasuredInTheKnownLoop) {
  const LandingCounts counts = count_landings();
  EXPECT_GE(std::accumulate(counts.begin(), counts.end(), 0U), 50);
  if (!arch::kLandingIsKnown) return;
  const std::optional<arch::Landing> landing = judge_landings(counts);
  ASSERT_TRUE(landing) << testing::PrintToString(counts);
  EXPECT_NE(landing->farthest, 0) << testing::PrintToString(counts);
  RecordProperty("counts", testing::PrintToString(counts));
}

}  // namespace
}  // namespace memprof::system
