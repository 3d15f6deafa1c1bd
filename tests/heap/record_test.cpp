// Heap names, and the agent's survival, through the real memprof.

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "support/profiles.h"

namespace memprof::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class HeapRecording : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    if (GetParam() == "timer") {
      SKIP_WITHOUT_TIMER();
    }
  }

  Outcome record(const Arguments& command, const Arguments& environment = {},
                 const Arguments& options = {}) {
    const Arguments recorder = {"HEAP_CASES_SPIN=1", memprof_path(), "record", "--source",
                                GetParam()};
    return run(Arguments{"env"} + environment + recorder + options + Arguments{"--"} + command,
               folder.path());
  }
  Outcome record_case(const std::string& name, const Arguments& environment = {}) {
    return record({workload_path("heap_cases"), name}, environment);
  }

  /// The share of the atomic additions, which the workloads make on known blocks alone.
  double share_of_spinning(const std::string& site) {
    return report_table(folder, "alloc_site", {"--where", "locked=Yes", "--where", "dso=heap_*"})
        .share("alloc_site", site);
  }

  bool program_survives() {
    for (int tries = 0; tries < 2000 && !std::filesystem::exists(folder / "survived"); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return std::filesystem::exists(folder / "survived");
  }

  TempDir folder;
};

TEST_P(HeapRecording, TellsApartTwoListsAtTheSameAddresses) {
  const Outcome outcome = record({workload_path("heap_two_lists")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const double truth = std::stod(outcome.out);
  const double margin = GetParam() == "timer" ? 0.05 : 0.10;
  const ReportTable table = report_table(folder, "alloc_site");
  EXPECT_NEAR(table.share("alloc_site", "build_first*two_lists.c:*"), truth, margin);
  EXPECT_NEAR(table.share("alloc_site", "build_second*two_lists.c:*"), 1 - truth, margin);
}

TEST_P(HeapRecording, SitesAndTheirTotalsOutliveTheShorteningOfStacks) {
  for (const char* program : {"heap_many_stacks", "heap_many_stacks_header"}) {
    SCOPED_TRACE(program);
    const Outcome outcome = record({workload_path(program)});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    for (const std::string site : {"make_even*", "make_odd*"}) {
      EXPECT_NEAR(share_of_spinning(site), 0.5, 0.2) << site;
      const Outcome report = run({memprof_path(), "report", "--format", "json", "--sort",
                                  "alloc_site", "--where", "alloc_site=" + site},
                                 folder.path());
      EXPECT_THAT(report.out,
                  HasSubstr("\"blocks\": " + std::to_string(std::stoul(outcome.out)) + ","));
    }
  }
}

TEST_P(HeapRecording, CountsTheBlocksThatItDoesNotFollowAndNamesNoWrongSite) {
  const Outcome outcome = record({workload_path("heap_pairs"), "8", "16000000"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("heap events")));
  const ReportTable table =
      report_table(folder, "alloc_site", {"--where", "sym=touch", "--where", "locked=Yes"});
  EXPECT_EQ(table.share("alloc_site", "site_[123]*"), 0);
  EXPECT_THAT(run_memprof({"report", "--sort", "object"}, folder.path()).out,
              ContainsRegex("[1-9][0-9,]{8,} small, short-lived blocks were only counted"));
  EXPECT_THAT(run_memprof({"report", "--sort", "sym"}, folder.path()).out,
              testing::Not(HasSubstr("only counted")));
}

TEST_P(HeapRecording, FollowsEveryBlockOnRequest) {
  ASSERT_EQ(record({workload_path("heap_pairs"), "1", "2000000"}, {}, {"--every-block"}).status, 0);
  EXPECT_GT(share_of_spinning("site_0*"), 0.9);
  EXPECT_THAT(run_memprof({"report", "--format", "json"}, folder.path()).out,
              HasSubstr("\"unfollowed_blocks\": 0,"));
}

TEST_P(HeapRecording, SeesThroughManyOfTheUsersOwnWrappers) {
  record_ok(folder, {"--source", GetParam(), "--alloc-wrapper", "^(hop|make)_"},
            {workload_path("heap_many_stacks")});
  EXPECT_GT(share_of_spinning("main*"), 0.8);
}

TEST_P(HeapRecording, NamesABlockAfterWhateverTheProgramDid) {
  for (const char* name :
       {"forks", "bare_fork", "execs", "scrubbed_exec", "plugins", "exceptions", "signals",
        "coroutine", "thread_exit", "closes_descriptors", "changes_user", "many_threads"}) {
    const Outcome outcome = record_case(name);
    ASSERT_EQ(outcome.status, 0) << name << ": " << outcome.err;
    EXPECT_GT(share_of_spinning("last_block*"), 0.8) << name;
  }
}

TEST_P(HeapRecording, KeepsTheNamesOfAProgramThatCrashes) {
  EXPECT_EQ(record_case("crashes").status, 128 + SIGSEGV);
  EXPECT_GT(share_of_spinning("last_block*"), 0.8);
}

TEST_P(HeapRecording, FollowsManyShortProcesses) {
  EXPECT_EQ(record_case("many_processes", {"HEAP_CASES_PROCESSES=10000"}).status, 0);
  EXPECT_GT(share_of_spinning("last_block*"), 0.8);
}

TEST_P(HeapRecording, WorksOverOtherAllocators) {
  for (const std::string library : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    const Arguments preloaded = {"env", "LD_PRELOAD=" + library};
    if (!run(preloaded + Arguments{"true"}).err.empty()) GTEST_SKIP() << library << " is absent";
    EXPECT_EQ(record(preloaded + Arguments{workload_path("heap_cases"), "families"}).status, 0);
    EXPECT_GT(share_of_spinning("last_block*"), 0.8) << library;
  }
}

TEST_P(HeapRecording, ObeysAnnotationsFromCAndCpp) {
  for (const char* program : {"heap_annotate_c", "heap_annotate_cpp"}) {
    EXPECT_EQ(record({workload_path(program)}).out, "done\n");
    EXPECT_NEAR(share_of_spinning("order pool"), 0.5, 0.2) << program;
    EXPECT_NEAR(share_of_spinning("arena"), 0.5, 0.2) << program;
    EXPECT_EQ(share_of_spinning("warm-up"), 0) << program;
  }
}

TEST_P(HeapRecording, CountsWhatAFullRingLosesAndNamesNoWrongSite) {
  const Outcome outcome =
      record({workload_path("heap_cases"), "fills_ring"}, {}, {"--every-block"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, ContainsRegex("[1-9][0-9,]* heap events"));
  EXPECT_EQ(share_of_spinning("replaced_block*"), 0);
  const ReportTable table = report_table(folder, "object", {"--where", "locked=Yes"});
  EXPECT_NEAR(table.share("object", "?heap?"), 0.5, 0.25);
  EXPECT_NEAR(table.share("object", "last_block*"), 0.5, 0.25);
}

TEST_P(HeapRecording, SurvivesAProgramThatScribblesOverTheRings) {
  const Outcome outcome = record_case("scribbles");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("overwrote the agent's memory"));
  EXPECT_GT(share_of_spinning("last_block*"), 0.25);
}

TEST_P(HeapRecording, LeavesTheProgramRunningWhenKilled) {
  EXPECT_EQ(record_case("kills_recorder").status, 128 + SIGKILL);
  EXPECT_TRUE(program_survives());
  EXPECT_GT(share_of_spinning("last_block*"), 0.8);
}

TEST_P(HeapRecording, LeavesADaemonRunning) {
  EXPECT_EQ(record_case("daemonises").status, 0);
  EXPECT_TRUE(program_survives());
  EXPECT_GT(share_of_spinning("last_block*"), 0.8);
}

INSTANTIATE_TEST_SUITE_P(Sources, HeapRecording, testing::Values("timer", "signal"),
                         [](const auto& source) { return source.param; });

TEST(HeapObstacles, AStaticProgramIsRecordedWithoutTheAgent) {
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  const Arguments command = {workload_path("heap_static")};
  const Outcome outcome = record_ok(folder, {"--source", "timer"}, command);
  EXPECT_THAT(outcome.err, HasSubstr("statically linked"));
  EXPECT_EQ(outcome.out, run(command).out);
}

TEST(Annotations, DoNothingWithoutARecorder) {
  EXPECT_EQ(run({workload_path("heap_annotate_c")}).out, "done\n");
}

}  // namespace
}  // namespace memprof::test
