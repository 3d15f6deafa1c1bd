// The real recorder and the real reports, with only the kernel faked.

#include <map>

#include "base/file.h"
#include "hardware/recorder_rig.h"
#include "record/diagnosis.h"
#include "support/perf_files.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Samples by process, data object and operation, outside the kernel.
std::map<std::string, uint64_t> user_samples(const std::string& file, bool with_stores) {
  std::map<std::string, uint64_t> samples;
  for (const ReportTable& table : report_tables(file, "comm,dso_daddr,op,mem")) {
    for (ReportRow row : table.rows) {
      const std::string& object = row.keys["dso_daddr"];
      if (object.starts_with('[') && object != "[heap]" && object != "[stack]") continue;
      if (row.keys["op"] == "STORE" && !with_stores) continue;
      // Linux 6.1 has other words for it.
      if (row.keys["mem"].find("ache") != std::string::npos) row.keys["mem"] = "another cache";
      samples[testing::PrintToString(row.keys)] += row.samples;
    }
  }
  return samples;
}

TEST_F(Recorder, EveryCpuReportsAReplayedRecordingAsItsFileDoes) {
  SKIP_WITHOUT_SHARED();
  for (const std::string tree : kTrees) {
    SCOPED_TRACE(tree);
    const bool amd = tree.starts_with("zen");
    const std::string original = shared_path(amd ? "recordings/mem-zen4-ibs-c2c-ring.data"
                                                 : "recordings/mem-cometlake-c2c-make.data");
    use_tree(tree);
    machine.version = tree == "zen3" ? 601 : 612;
    const auto recording = open_perf_path(original);
    record({}, [&](uint32_t pid) { kernel->replay(*recording, static_cast<pid_t>(pid)); });
    EXPECT_EQ(summary.run.source(), amd ? Source::kIbs : Source::kPebs);
    EXPECT_EQ(summary.samples, amd ? 27'447U : (tree == "nehalem" ? 9'863U : 21'953U));
    EXPECT_EQ(summary.run.losses(), Losses());
    const auto expected = user_samples(original, tree != "nehalem");
    EXPECT_GT(expected.size(), 10U);
    EXPECT_EQ(user_samples(file, true), expected);
  }
}

TEST_F(Recorder, CostIsLatencyTimesPeriodAlsoWithLargePebs) {
  record({.latency_threshold = 50, .period = 1009}, [&](uint32_t pid) {
    EXPECT_TRUE(kernel->allows_large_pebs());
    use_table(pid, 400);
  });
  const std::vector<ReportTable> tables = report_tables(file, "dso_daddr,weight,mem");
  ASSERT_EQ(tables.size(), 2U);
  EXPECT_EQ(tables[0].cost, 300U * 200 * 1009);
  EXPECT_EQ(tables[1].cost, 100U * 1009);
  EXPECT_EQ(tables[0].rows.at(0).keys,
            (std::map<std::string, std::string>{
                {"dso_daddr", "table"}, {"weight", "128-255"}, {"mem", "RAM hit"}}));
  EXPECT_THAT(run_memprof({"report", "-i", file}).out,
              AllOf(HasSubstr("slower than 50 cycles"), HasSubstr("Exact IP: 100.0%")));
}

TEST_F(Recorder, ReportsTheSkid) {
  record({.operation = Operation::kLoad, .skid = true}, [&](uint32_t pid) { use_table(pid, 40); });
  EXPECT_EQ(report_table(folder, "skid").share("skid", "*16*"), 1);
}

TEST_F(Recorder, ReportsWarnOfLossesAndNameTheOptionThatHelps) {
  record({.ring_pages = 1}, [&](uint32_t pid) {
    kernel->report_loss(PERF_RECORD_THROTTLE, 1, 1);
    use_table(pid, 50'000);
  });
  EXPECT_EQ(summary.samples + summary.run.losses().ring, 50'000U);
  const Outcome report = run_memprof({"report", "-i", file});
  EXPECT_THAT(report.out, HasSubstr("throttled"));
  EXPECT_THAT(report.err, HasSubstr("-m"));
}

TEST_F(Recorder, AGuestWithoutAddressesIsToldAboutInTheReport) {
  machine.guest = FakeMachine::Guest::kNoAddresses;
  record({.events = {"mem-loads"}}, [&](uint32_t pid) { use_table(pid, 40); });
  EXPECT_THAT(run_memprof({"report", "-i", file}).out, HasSubstr("no data addresses"));
}

TEST_F(Recorder, ARefusedSourceLeavesTheEarlierRecording) {
  machine.paranoid = 3;
  folder.write("memprof.data", "earlier");
  EXPECT_THAT(error_of([&] { record({Source::kTimer}, [](uint32_t) {}); }),
              AllOf(HasSubstr("perf_event_paranoid is 3"), HasSubstr("sudo sysctl")));
  EXPECT_EQ(read_file(file), "earlier");
}

TEST_F(Recorder, TheDiagnosisNamesTheCommandThatUnlocksASource) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  for (const int paranoid : {2, 1}) {
    machine.paranoid = paranoid;
    const auto findings = record::diagnose_sources(kernel.emplace(machine));
    EXPECT_THAT(findings[0].lines, ElementsAre(HasSubstr("AMD"), HasSubstr("--source ibs")));
    EXPECT_EQ(findings[1].works, paranoid == 1);
    EXPECT_THAT(findings[1].lines,
                Contains("run: sudo sysctl kernel.perf_event_paranoid=1").Times(paranoid - 1));
    EXPECT_TRUE(findings[3].works);
  }
}

}  // namespace
}  // namespace memprof::test
