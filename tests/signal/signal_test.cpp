#include <gmock/gmock.h>

#include "formats/memprof/file.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

const Arguments by_signal = {"--source", "signal"};

Arguments scenario(const std::string& name) {
  return {workload_path("own_signals"), name};
}

class Signal : public testing::Test {
 protected:
  ReportTable profile(const std::string& name, const std::string& keys) {
    record_ok(folder, by_signal, scenario(name));
    return report_table(folder, keys);
  }

  TempDir folder;
};

class Unnoticed : public Signal, public testing::WithParamInterface<const char*> {};

// Each scenario checks its own signals, masks, timers or memory, and fails if they were changed.
TEST_P(Unnoticed, WhileTheProgramIsSampledAndProbed) {
  record_ok(folder, by_signal + Arguments{"--probe"}, scenario(GetParam()));
  EXPECT_GE(report_table(folder, "sym").samples, 5);
}

INSTANTIATE_TEST_SUITE_P(, Unnoticed,
                         testing::Values("sleeps", "timers", "alternate_stack", "stale_stack",
                                         "faults", "protected_page", "wrong_path", "execs"),
                         [](const auto& test) { return test.param; });

TEST_F(Signal, IsChosenWherePerfEventsAreRefused) {
  const Arguments launch = {workload_path("refuse_perf"), memprof_path(), "record", "--"};
  const Outcome outcome = run(launch + scenario("timers"), folder.path());
  if (outcome.status == 77) GTEST_SKIP() << "this kernel takes no seccomp filter";
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("memprof: signal"));
  EXPECT_GT(report_table(folder, "sym").share("sym", "follow"), 0.8);
}

TEST_F(Signal, SamplesAndNamesAThreadThatBlocksEverySignal) {
  EXPECT_GT(profile("blocked", "comm").share("comm", "deaf worker"), 0.9);
}

TEST_F(Signal, AccountsForAllUserTimeWhileProbing) {
  record_ok(folder, by_signal + Arguments{"--probe"}, scenario("timers"));
  EXPECT_NEAR(static_cast<double>(report_table(folder, "sym").cost), 300e6, 45e6);
}

TEST_F(Signal, AccountsForThreadsThatAreShorterThanATick) {
  const double wall_ms = std::stod(record_ok(folder, by_signal, scenario("short_threads")).out);
  if (wall_ms > 1500) GTEST_SKIP() << "on a crowded machine, ticks meet short threads unevenly";
  EXPECT_NEAR(static_cast<double>(report_table(folder, "sym").cost), 750e6, 400e6);
}

TEST_F(Signal, TakesNoColdCacheInACrowdForAMiss) {
  SKIP_UNLESS_X86_64();
  const ReportTable table = profile("crowd", "weight");
  EXPECT_GT(table.samples, 20);
  EXPECT_LT(table.share("weight", "???*-*") + table.share("weight", "64-127"), 0.2);
}

TEST_F(Signal, LeavesADevicesMappingUnread) {
  SKIP_UNLESS_X86_64();
  record_ok(folder, by_signal + Arguments{"--probe"}, scenario("device"));
  EXPECT_EQ(report_table(folder, "weight", {"--where", "sym=follow"}).share("weight", "N/A"), 1);
}

TEST_F(Signal, GoesOnAfterThreadsAreCancelled) {
  EXPECT_GT(profile("cancels", "sym").cost, 200e6);
}

TEST_F(Signal, FollowsAFork) {
  const ReportTable table = profile("forks", "comm,sym");
  EXPECT_GT(table.share("comm", "child"), 0.9);
  EXPECT_GT(table.share("sym", "follow"), 0.8);
}

TEST_F(Signal, NamesWhatAShortLivedProcessMappedLate) {
  EXPECT_GT(profile("late_mappings", "dso").share("dso", "libz.so*"), 0.7);
#ifdef __x86_64__
  EXPECT_LT(report_table(folder, "dso_daddr").share("dso_daddr", "?unknown?"), 0.1);
#endif
}

TEST_F(Signal, ChargesNoKernelTimeToInstructions) {
  const ReportTable table = profile("in_kernel", "sym");
  EXPECT_NEAR(static_cast<double>(table.cost), 400e6, 150e6);
  EXPECT_GT(table.share("sym", "follow"), 0.8);
  EXPECT_THAT(run_memprof({"report"}, folder.path()).out, HasSubstr("CPU time in the kernel"));
}

TEST_F(Signal, StopsWhenTheProgramEntersASandbox) {
  EXPECT_THAT(record_ok(folder, by_signal, scenario("sandbox")).err, HasSubstr("seccomp filter"));
}

TEST_F(Signal, RecoversAnOverwrittenAddress) {
  SKIP_UNLESS_X86_64();
  const ReportTable table = profile("timers", "object");
  // How many ticks land on the rest of so short a loop depends on the CPU.
  const double at_accesses = 1 - table.share("object", "*no access*");
  EXPECT_GT(at_accesses, 0.3);
  EXPECT_GT(table.share("object", "ring_of_one"), 0.85 * at_accesses);
}

TEST_F(Signal, GivesCallers) {
  SKIP_UNLESS_X86_64();
  record_ok(folder, by_signal + Arguments{"-g"}, scenario("timers"));
  const std::string path = folder / "memprof.data";
  const auto recording = formats::open_memprof_file(open_regular_file(path), path);
  Batch batch;
  recording->read_chunk(0, ColumnSet::all(), batch);
  // Above `follow` are burn, timers, main and the C library's start.
  EXPECT_GE(batch.callers().size(), 3 * batch.size());
  EXPECT_GT(batch.size(), 0);
}

TEST_F(Signal, TellsApartTwoListsAtTheSameAddresses) {
  SKIP_UNLESS_X86_64();
  const double truth =
      std::stod(record_ok(folder, by_signal, {workload_path("heap_two_lists")}).out);
  const ReportTable table = report_table(folder, "alloc_site");
  EXPECT_NEAR(table.share("alloc_site", "*build_first*"), truth, 0.10);
  EXPECT_NEAR(table.share("alloc_site", "*build_second*"), 1 - truth, 0.10);
}

TEST_F(Signal, SamplesTheWorkersOfXz) {
  SKIP_WITHOUT_PROGRAM("xz");
  const std::string pack = "seq 300000 | xz -T2 --block-size=1MiB | cksum";
  EXPECT_EQ(record_ok(folder, by_signal, {"sh", "-c", pack}).out, run_shell(pack).out);
  const ReportTable table = report_table(folder, "tid", {"--where", "dso=liblzma*"});
  EXPECT_GE(table.rows.size(), 2);
  EXPECT_GE(table.samples, 10);
}

}  // namespace
}  // namespace memprof::test
