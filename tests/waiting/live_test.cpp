// The verdict on real loops, where it is clear on any machine. tools/measure-waiting has the
// figures.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/profiles.h"

namespace memprof::test {
namespace {

class LiveWaiting : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    if (GetParam() == std::string("timer")) {
      SKIP_WITHOUT_TIMER();
    }
  }

  /// The verdict on a loop, and its usual pattern.
  std::string judge(const std::string& loop, int kib) {
    record_ok(folder, {"--source", GetParam()},
              {workload_path("waiting_loops"), loop, std::to_string(kib), "600"});
    const Arguments report = {"report", "--where", "sym=loop_*", "--format", "json"};
    const auto table = nlohmann::json::parse(run_memprof(report, folder.path()).out)["tables"][0];
    return table["bound"].get<std::string>() + " " +
           table["objects"][0]["pattern"].get<std::string>();
  }

  TempDir folder;
};

TEST_P(LiveWaiting, TellsALoopFromItsTwin) {
  EXPECT_EQ(judge("chase", 128 << 10), "latency chase");
  EXPECT_EQ(judge("chase", 16), "not-memory chase");
  EXPECT_EQ(judge("line_fill", 128 << 10), "bandwidth sequential");
  EXPECT_EQ(judge("line_fill", 16), "not-memory sequential");
}

TEST_P(LiveWaiting, BlamesNoArrayForMispredictedBranches) {
  EXPECT_EQ(judge("branchy_sweep", 128 << 10), "not-memory sequential");
}

TEST_P(LiveWaiting, FindsTheWaitingThatShowsInTheArithmeticAfterALoad) {
  EXPECT_EQ(judge("gather_math", 128 << 10), "latency random");
  EXPECT_THAT(judge("gather_math", 16), testing::StartsWith("not-memory"));
}

INSTANTIATE_TEST_SUITE_P(, LiveWaiting, testing::Values("timer", "signal"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace memprof::test
