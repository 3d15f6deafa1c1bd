#include <unistd.h>

#include <filesystem>
#include <sstream>

#include <gmock/gmock.h>

#include "support/profiles.h"

namespace memprof::test {
namespace {

class TimerSource : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    SKIP_WITHOUT_TIMER();
  }

  Outcome record(const Arguments& command, const Arguments& options = {}) {
    return record_ok(folder, Arguments{"--source", "timer"} + options, command);
  }
  ReportTable table_of(const std::string& mode, const std::string& keys,
                       const Arguments& options = {}) {
    record({workload_path("addresses"), mode}, options);
    return report_table(folder, keys);
  }

  /// Records a shell command, which must behave as it does alone.
  void expect_named_mappings(const std::string& script) {
    const Outcome alone = run_shell(script);
    ASSERT_EQ(alone.status, 0) << alone.err;
    EXPECT_EQ(record({"bash", "-c", script}).out, alone.out);
    double accesses = 0;
    double unknown = 0;
    for (const ReportRow& row : report_table(folder, "dso_daddr").rows) {
      const std::string& mapping = row.keys.at("dso_daddr");
      accesses += mapping != "[no access]" ? static_cast<double>(row.samples) : 0;
      unknown += mapping == "[unknown]" ? static_cast<double>(row.samples) : 0;
    }
    EXPECT_GT(accesses, 100);
    EXPECT_LT(unknown / accesses, has_breakpoints() ? 0.05 : 0.2);
  }

  TempDir folder;
};

TEST_F(TimerSource, EachObjectGetsTheTimeOfItsPhase) {
  std::istringstream lines(record({workload_path("phases"), "150"}).out);
  std::map<std::string, double> seconds;
  double total = 0;
  for (std::string phase; lines >> phase >> seconds[phase];) total += seconds[phase];
  const ReportTable table = report_table(folder, "object");
  EXPECT_NEAR(table.share("object", "gather_table"), seconds.at("gather") / total, 0.05);
  EXPECT_NEAR(table.share("object", "chase_links"), seconds.at("chase") / total, 0.05);
  EXPECT_NEAR(table.share("object", "store_target"), seconds.at("store") / total, 0.15);
  EXPECT_NEAR(
      report_table(folder, "object", {"--where", "sym=arithmetic"}).share("object", "[no access]"),
      1, 0.01);
}

TEST_F(TimerSource, BreakpointsRecoverOverwrittenAddresses) {
  SKIP_WITHOUT_BREAKPOINTS();
  record({workload_path("addresses"), "overwritten"});
  const ReportTable table =
      report_table(folder, "object,precision", {"--where", "sym=follow_links"});
  EXPECT_NEAR(table.share("object", "first_links"), 0.5, 0.2);
  EXPECT_NEAR(table.share("object", "second_links"), 0.5, 0.2);
  EXPECT_GT(table.share("precision", "inferred"), 0.6);
}

TEST_F(TimerSource, NamesThreadLocalsAndStackFrames) {
  EXPECT_GT(table_of("thread-local", "object").share("object", "thread_counter"), 0.5);
  EXPECT_GT(table_of("thread-local", "object", {"--no-heap"}).share("object", "thread_counter"),
            0.5);
  EXPECT_GT(table_of("stack", "object").share("object", "[stack] count_in_frame"), 0.5);
}

TEST_F(TimerSource, FindsMemoryThatWasRemapped) {
  EXPECT_LT(table_of("remapped", "dso_daddr", {"--no-heap"}).share("dso_daddr", "[unknown]"), 0.1);
}

TEST_F(TimerSource, DecodesGeneratedCode) {
  const ReportTable table = table_of("generated", "object,locked");
  EXPECT_GT(table.share("object", "global_counter"), 0.5);
  EXPECT_GT(table.share("locked", "Yes"), 0.5);
}

TEST_F(TimerSource, FollowsThreadsForksAndExecs) {
  const ReportTable table = table_of("family", "tid,comm,object");
  EXPECT_NEAR(table.share("comm", "worker"), 0.33, 0.1);
  ASSERT_GE(table.rows.size(), 3);
  for (size_t i = 0; i < 3; ++i) EXPECT_EQ(table.rows[i].keys.at("object"), "global_counter");
}

TEST_F(TimerSource, KeepsOnlyTheOperationsAskedFor) {
  record({workload_path("phases"), "40"}, {"-t", "store"});
  EXPECT_EQ(report_table(folder, "op").share("op", "*STORE"), 1);
}

TEST_F(TimerSource, AReportOutlivesItsBinary) {
  const std::string program = folder / "app";
  std::filesystem::copy_file(workload_path("phases"), program);
  record({program, "30"});
  const auto report = [&] {
    return run_memprof({"report", "-s", "object,field,sym,srcline"}, folder.path()).out;
  };
  const std::string before = report();
  EXPECT_THAT(before, testing::ContainsRegex("chase_links.*chase +phases.cpp:"));
  std::filesystem::copy_file(workload_path("addresses"), program,
                             std::filesystem::copy_options::overwrite_existing);
  EXPECT_EQ(report(), before);
  std::filesystem::remove(program);
  EXPECT_EQ(report(), before);
}

TEST_F(TimerSource, NamesTheMappingsOfPython) {
  SKIP_WITHOUT_PROGRAM("python3");
  expect_named_mappings(
      "python3 -c 'd = {str(i): i for i in range(1500000)}; print(sum(d.values()))'");
}

TEST_F(TimerSource, NamesTheMappingsOfSqlite) {
  SKIP_WITHOUT_PROGRAM("sqlite3");
  expect_named_mappings(
      "sqlite3 :memory: 'create table a as select value id, value * 7919 % 200000 other from "
      "generate_series(1, 200000); select count(*), sum(y.other) from a x join a y on x.other = "
      "y.id'");
}

TEST_F(TimerSource, NamesTheMappingsOfXz) {
  SKIP_WITHOUT_PROGRAM("xz");
  expect_named_mappings("seq 150000 | xz -6 | cksum");
}

TEST_F(TimerSource, NamesTheMappingsOfGcc) {
  SKIP_WITHOUT_PROGRAM("g++");
  expect_named_mappings("echo '#include <regex>' | g++ -std=c++20 -O2 -S -o - -x c++ - | cksum");
}

TEST(FaultsSource, CountsFirstTouches) {
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  record_ok(folder, {"--source", "faults", "-c", "1", "-m", "512"}, {workload_path("phases"), "1"});
  const ReportTable table = report_table(folder, "object", {"--where", "sym=set_up"});
  ASSERT_FALSE(table.rows.empty());
  EXPECT_EQ(table.rows[0].keys.at("object"), "chase_links");
  // 64 MiB, in pages of 4 KiB at least and 2 MiB at most.
  EXPECT_THAT(table.rows[0].cost, testing::AllOf(testing::Ge(31), testing::Le(16385)));
}

}  // namespace
}  // namespace memprof::test
