// What page faults cost, and which memory is on huge pages.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/clock.h"
#include "formats/open.h"
#include "record/timer/fault_costs.h"
#include "support/machine.h"
#include "support/perf_files.h"
#include "support/profiles.h"
#include "system/huge_pages.h"

namespace memprof::test {
namespace {

class FaultCost : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "timer") {
      SKIP_WITHOUT_TIMER();
    }
  }

  /// Returns the time that the program could have saved.
  double record(const std::string& mode) {
    const Outcome outcome =
        record_ok(folder, {"--source", GetParam()}, {workload_path("fresh_buffers"), mode});
    const auto recording = formats::open_recording(folder / "memprof.data");
    for (const RawSample& raw : all_samples(*recording)) {
      if (recording->metadata.run.events[raw.sample.event].role != Event::Role::kFaultCost)
        continue;
      charged_ns += static_cast<double>(raw.sample.period);
      if (raw.sample.block_size == 48 << 20)
        in_buffers_ns += static_cast<double>(raw.sample.period);
    }
    return std::stod(outcome.out);
  }

  TempDir folder;
  double charged_ns = 0;
  double in_buffers_ns = 0;
};

TEST_P(FaultCost, IsAboutWhatReusingTheBufferSaves) {
  const double saved_ns = record("fresh");
  fmt::print("{:.0f}% of the saving is charged\n", 100 * charged_ns / saved_ns);
  // Wide, since a busy machine slows the program and the measuring unequally.
  EXPECT_THAT(charged_ns / saved_ns, testing::AllOf(testing::Gt(0.4), testing::Lt(2))) << saved_ns;
  EXPECT_NEAR(in_buffers_ns / charged_ns, GetParam() == "timer" ? 1 : 0, 0.1);
}

TEST_P(FaultCost, LeavesOutSystemCalls) {
  record("calls");
  EXPECT_LT(charged_ns, 20 * kMillisecondNs);
}

INSTANTIATE_TEST_SUITE_P(Sources, FaultCost, testing::Values("timer", "signal"),
                         [](const auto& source) { return source.param; });

TEST(FaultCosts, FollowThePageThatWasCleared) {
  constexpr uint64_t kHuge = 512 << 20;
  record::FaultCosts costs([](size_t bytes) { return bytes == kHuge ? 1000 : 3; });
  const auto fault = [](Operation operation, uint64_t page_bytes) {
    return RawSample{
        .sample = {.period = 10, .data_src = DataSource::decoded(operation, false).bits()},
        .page_bytes = page_bytes};
  };
  EXPECT_FALSE(costs.are_worth_charging(fault(Operation::kStore, 0)));
  EXPECT_TRUE(costs.are_worth_charging(fault(Operation::kStore, kHuge)));
  EXPECT_EQ(costs.cost_ns(fault(Operation::kStore, 0)), 30U);
  EXPECT_EQ(costs.cost_ns(fault(Operation::kStore, kHuge)), 10'000U);
  EXPECT_EQ(costs.cost_ns(fault(Operation::kLoad, kHuge)), 30U);
}

TEST(HugeRanges, CountBothKindsOfHugePage) {
  EXPECT_THAT(system::parse_huge_ranges("200000-a00000 rw-p 00000000 00:00 0 \n"
                                        "Size:               8192 kB\n"
                                        "Rss:                5120 kB\n"
                                        "AnonHugePages:      4096 kB\n"
                                        "VmFlags: rd wr hg\n"
                                        "a00000-e00000 rw-s 00000000 00:0f 7  /mnt/huge/a b:\n"
                                        "Rss:                   0 kB\n"
                                        "Shared_Hugetlb:     2048 kB\n",
                                        9),
              testing::ElementsAre(HugeRange{9, 0x200000, 0xa00000, 4 << 20, 5 << 20},
                                   HugeRange{9, 0xa00000, 0xe00000, 2 << 20, 2 << 20}));
}

TEST(HugeRanges, AreStoredForTheMappingsThatSamplesTouch) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  record_ok(folder, {"--source", "timer"}, {workload_path("phases"), "200"});
  const auto recording = formats::open_recording(folder / "memprof.data");
  const std::vector<RawSample> samples = all_samples(*recording);
  const auto is_touched = [&](const HugeRange& range) {
    return std::ranges::any_of(samples, [&](const RawSample& raw) {
      return raw.sample.pid == range.pid && raw.sample.addr - range.start < range.end - range.start;
    });
  };
  EXPECT_THAT(recording->metadata.huge_ranges,
              testing::AllOf(testing::Each(testing::Truly(is_touched)),
                             testing::Contains(testing::Field(&HugeRange::resident_bytes,
                                                              testing::Gt(2U << 20)))));
}

}  // namespace
}  // namespace memprof::test
