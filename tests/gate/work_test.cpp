// Units of work, deadlines and refactorings, on recordings whose costs are known.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "support/command.h"
#include "support/made_recording.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

struct Allocation {
  std::string function;
  uint64_t samples = 0;
  uint64_t block_bytes = 4096;
  std::string file = "app.c";
};

/// Its samples are spread evenly over `length_ms`.
MadeRecording run_of(const std::vector<Allocation>& allocations, uint64_t length_ms = 1370) {
  MadeRecording made;
  made.map(1, 0x10000, 0x20000, "[heap]");
  for (const Allocation& one : allocations) {
    Site& site = made.metadata.names.sites.emplace_back();
    site.id = static_cast<SiteId>(made.metadata.names.sites.size());
    site.frame = {.function = one.function, .file = one.file, .line = 10 * site.id};
    site.blocks = 1;
    site.bytes = one.block_bytes;
    made.samples.insert(made.samples.end(), one.samples,
                        {.pid = 1,
                         .tid = 1,
                         .flags = kHasAddress,
                         .addr = 0x10000 + uint64_t{64} * site.id,
                         .period = 1000,
                         .data_src = DataSource::decoded(Operation::kLoad, false).bits(),
                         .site = site.id});
  }
  made.metadata.run.end_ns = length_ms * kMillisecondNs;
  for (size_t i = 0; i < made.samples.size(); ++i)
    made.samples[i].time_ns = made.metadata.run.end_ns * i / made.samples.size();
  return made;
}

class Work : public testing::Test {
 protected:
  /// Five runs on each side.
  test::Outcome check(const MadeRecording& before, const MadeRecording& after,
                      const Arguments& options = {}) {
    Arguments old_runs;
    Arguments new_runs;
    for (int run = 0; run < 5; ++run) {
      const std::string name = std::to_string(run);
      before.save(folder / ("old" + name));
      after.save(folder / ("new" + name));
      old_runs = old_runs + Arguments{"-i", "old" + name};
      new_runs = new_runs + Arguments{"-i", "new" + name};
    }
    EXPECT_EQ(
        run_memprof(Arguments{"baseline", "-o", "base.json"} + old_runs + options, folder.path())
            .status,
        0);
    return run_memprof(Arguments{"check", "--baseline", "base.json"} + new_runs + options,
                       folder.path());
  }

  static MadeRecording with_regions(double first_work, double second_work) {
    MadeRecording made = run_of({{"orders", 2000}, {"index", 2000}});
    const uint64_t half_ns = made.metadata.run.end_ns / 2;
    made.metadata.run.regions = {{"scan", first_work, {{1, 1, 0, half_ns}}},
                                 {"look up", second_work, {{1, 1, half_ns, 2 * half_ns}}}};
    return made;
  }

  TempDir folder;
};

TEST_F(Work, LessWorkAtTheSameCostFails) {
  EXPECT_EQ(check(with_regions(100, 1e7), with_regions(100, 1e7)).status, 0);
  const test::Outcome outcome = check(with_regions(100, 1e7), with_regions(100, 5e6));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out,
              testing::StartsWith(
                  "REGRESSION: look up: index (app.c:20) costs 100.0% more for each unit of work"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("0.20 ns before, 0.40 ns now"));
}

TEST_F(Work, TimeWithoutAnAccessCountsForAUnitOfWork) {
  MadeRecording slower = with_regions(100, 100);
  slower.samples.insert(slower.samples.begin(), 1000,
                        {.pid = 1, .tid = 1, .flags = kNoAccess, .period = 1000});
  const test::Outcome outcome = check(with_regions(100, 100), slower);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out,
              testing::StartsWith("REGRESSION: scan: [all accesses] costs 50.0% more"));
}

TEST_F(Work, ABudgetSelectsARegion) {
  const Arguments budget = {
      "--budget", folder.write("b.toml", "[[limit]]\nregion = 'look*'\nmax_growth = '+150%'\n")};
  EXPECT_EQ(check(with_regions(100, 100), with_regions(100, 50), budget).status, 0);
  EXPECT_EQ(check(with_regions(100, 100), with_regions(100, 25), budget).status, 3);
  EXPECT_EQ(check(with_regions(100, 100), with_regions(50, 100), budget).status, 3);
}

TEST_F(Work, ARunAgainstTheClockIsPointedOut) {
  const auto verdict_at = [&](uint64_t length_ms) {
    const MadeRecording made = run_of({{"orders", 2000}}, length_ms);
    return check(made, made).out;
  };
  EXPECT_THAT(verdict_at(1000), testing::HasSubstr("state its work with --work"));
  EXPECT_THAT(verdict_at(1370), testing::Not(testing::HasSubstr("--work")));
}

TEST_F(Work, ARenamePassesUnlessItHidesGrowth) {
  const MadeRecording before = run_of({{"make_orders", 2000}, {"index", 6000, 64, "index.c"}});
  EXPECT_EQ(check(before, run_of({{"load_orders", 2000}, {"index", 6000, 64, "index.c"}})).status,
            0);
  const nlohmann::json rows =
      nlohmann::json::parse(run_memprof({"diff", "old0", "new0", "--format", "json"}, folder.path())
                                .out)["tables"][0]["rows"];
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(
      std::ranges::count_if(rows, [](const auto& row) { return row.value("renamed", false); }), 1);

  const test::Outcome grown =
      check(before, run_of({{"load_orders", 3000}, {"index", 6000, 64, "index.c"}}));
  EXPECT_EQ(grown.status, 3);
  EXPECT_THAT(grown.out, testing::HasSubstr("load_orders (app.c:10) costs 50.0% more"));
}

TEST_F(Work, CostThatOnlyMovedPasses) {
  const MadeRecording before = run_of({{"make_all", 4000}});
  EXPECT_EQ(check(before, run_of({{"make_bids", 2000, 64}, {"make_asks", 2000, 128}})).status, 0);
  EXPECT_EQ(check(before, run_of({{"make_bids", 3000, 64}, {"make_asks", 3000, 128}})).status, 3);
}

TEST_F(Work, AGainElsewhereHidesNoRegression) {
  EXPECT_EQ(check(run_of({{"orders", 2000}, {"index", 6000, 64, "index.c"}}),
                  run_of({{"orders", 4000}, {"index", 4000, 64, "index.c"}}))
                .status,
            3);
}

TEST_F(Work, ABaselineThatCannotBeReadSaysWhy) {
  run_of({{"orders", 100}}).save(folder / "run.data");
  for (const auto& [text, cause] :
       {std::pair("", "it is empty"),
        {R"({"memprof_baseline": 1, "program": 7})", R"("program" is of the type number)"}}) {
    const std::string path = folder.write("base.json", text);
    EXPECT_THAT(run_memprof({"check", "--baseline", path, "-i", folder / "run.data"}).err,
                testing::HasSubstr(cause));
    EXPECT_THAT(run_memprof({"diff", path, folder / "run.data"}).err, testing::HasSubstr(cause));
  }
  EXPECT_THAT(
      run_memprof({"check", "--baseline", folder / "run.data", "-i", folder / "run.data"}).err,
      testing::HasSubstr("it is a recording"));
}

TEST_F(Work, FiltersTellPhasesApart) {
  run_of({{"set_up", 1000}, {"solve", 3000}}, 4000).save(folder / "memprof.data");
  const auto samples = [&](const Arguments& filter) {
    return nlohmann::json::parse(
        run_memprof(Arguments{"report", "--format", "json"} + filter, folder.path())
            .out)["tables"][0]["samples"];
  };
  EXPECT_EQ(samples({"--time", "1,"}), 3000);
  EXPECT_EQ(samples({"--time", ",500ms"}), 500);
  EXPECT_EQ(samples({"--where", "object!=set_up*"}), 3000);
  EXPECT_EQ(samples({"--time", "0.5,1.5", "--where", "object != solve*"}), 500);
  EXPECT_THAT(run_memprof({"report", "--time", "9,10"}, folder.path()).err,
              testing::HasSubstr("starts after the end"));
  EXPECT_EQ(run_memprof({"report", "--time", "2,1"}, folder.path()).status, 2);
}

}  // namespace
}  // namespace memprof::test
