// Programs that run for a fixed time, and so do less when they are slower.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class LiveWork : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_X86_64(); }

  json first_regression(const Arguments& arguments) {
    const test::Outcome outcome = run_memprof(
        Arguments{"check", "--format", "json", "--max-repeat", "8"} + arguments, folder.path());
    EXPECT_EQ(outcome.status, 3) << outcome.out << outcome.err;
    return json::parse(outcome.out)["findings"][0];
  }

  TempDir folder;
  std::string benchmarks = workload_path("gate_benchmarks");
  std::string server = workload_path("gate_deadline");
};

TEST_F(LiveWork, EachGoogleBenchmarkIsARegion) {
  const test::Outcome outcome = record_ok(folder, {}, {benchmarks});
  EXPECT_THAT(outcome.out, HasSubstr("Iterations"));
  const ReportTable table = report_table(folder, "region");
  EXPECT_GT(table.share("region", "read_ledger*"), 0);
  EXPECT_GT(table.share("region", "read_index*"), 0);
  EXPECT_EQ(report_table(folder, "variable", {"--where", "region=read_index*"})
                .share("variable", "*ledger*"),
            0);
}

TEST_F(LiveWork, ASlowerGoogleBenchmarkFailsAndIsExplained) {
  const json finding =
      first_regression({"--against", benchmarks, "--", "env", "SLOW=1", benchmarks});
  EXPECT_THAT(finding["region"], HasSubstr("read_ledger"));
  EXPECT_GT(finding["value"], 2);
  EXPECT_TRUE(finding["cause"].is_string()) << finding;
}

TEST_F(LiveWork, OtherProgramsKeepTheClockThatTheyPreload) {
  folder.write("clock.c",
               "#include <time.h>\nint clock_gettime(clockid_t c, struct timespec* t) { t->tv_sec "
               "= 77; t->tv_nsec = 0; return 0; }");
  must_run("gcc -shared -fPIC clock.c -o clock.so", folder);
  EXPECT_EQ(record_ok(folder, {},
                      {"sh", "-c", "LD_PRELOAD=$LD_PRELOAD:" + folder / "clock.so" + " date +%s"})
                .out,
            "77\n");
}

TEST_F(LiveWork, TheOutputStatesTheWork) {
  EXPECT_GT(first_regression({"--work", "served ([0-9]+)", "--against", server + " 200", "--",
                              server, "1600"})["value"],
            2);
  const test::Outcome outcome =
      run_memprof({"baseline", "-o", folder / "base.json", "--work", "done ([0-9]+)",
                   "--no-reference", "--", server, "200"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("make --work match"));
}

TEST_F(LiveWork, ABaselineKeepsTheRegionsThatTheProgramMarks) {
  ASSERT_EQ(
      run_memprof({"baseline", "-o", "base.json", "--", server, "200", "marked"}, folder.path())
          .status,
      0);
  const json finding =
      first_regression({"--baseline", "base.json", "--", server, "1600", "marked"});
  EXPECT_EQ(finding["region"], "serve");
}

}  // namespace
}  // namespace memprof::test
