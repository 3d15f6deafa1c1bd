#include <algorithm>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "formats/open.h"
#include "support/profiles.h"
#include "system/calibration.h"

namespace memprof::test {
namespace {

/// Keeps calibrations out of the user's own cache.
class PrivateCache : public testing::Test {
 protected:
  PrivateCache() { ::setenv("XDG_CACHE_HOME", folder.path().c_str(), 1); }
  void SetUp() override { SKIP_UNLESS_X86_64(); }

  TempDir folder;
};

using Calibration = PrivateCache;

TEST_F(Calibration, IsMeasuredOnceAndAgainIfItsFileIsDamaged) {
  const LevelLatencies first = system::calibrate_latencies();
  EXPECT_GT(first.l1_ns, 0);
  EXPECT_GT(first.memory_ns, 10 * first.l1_ns);
  EXPECT_EQ(system::calibrate_latencies(), first);

  std::ofstream(std::filesystem::directory_iterator(folder / "memprof")->path()) << "9 3 1 0 ns";
  const LevelLatencies second = system::calibrate_latencies();
  EXPECT_GT(second.memory_ns, 10 * second.l1_ns);
}

TEST_F(Calibration, IsShownByTheDoctor) {
  const double memory_ns = system::calibrate_latencies().memory_ns;
  EXPECT_THAT(run_memprof({"doctor"}).out,
              testing::HasSubstr(fmt::format(", {:.0f} from memory", memory_ns)));
}

class Probed : public PrivateCache, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    if (GetParam() == std::string("timer")) {
      SKIP_WITHOUT_TIMER();
    }
  }

  /// Records a loop, and returns the nanoseconds that it measured for a step. A thread that is
  /// preempted at every tick is not timed, so the loop gives its CPU up by itself.
  double record_loop(const std::string& loop, int kib, const Arguments& options = {"--probe"}) {
    const char* milliseconds = options.empty() ? "1200" : "400";  // As many probes either way.
    const Outcome outcome = record_ok(
        folder, Arguments{"--source", GetParam()} + options,
        {"env", "NAP=1", workload_path("latency_loops"), loop, std::to_string(kib), milliseconds});
    return std::stod(outcome.out);
  }

  /// Of the cost that has a latency, which on a busy machine may be little. 0 if none has.
  double median_ns(const std::string& function, const std::string& object) {
    const ReportTable table = report_table(
        folder, "local_weight", {"--where", "sym=" + function, "--where", "object=" + object});
    std::map<double, double> shares;
    for (const ReportRow& row : table.rows) {
      shares[std::strtod(row.keys.at("local_weight").c_str(), nullptr)] += row.share;
    }
    shares.erase(0);
    double whole = 0;
    for (const auto& [latency_ns, share] : shares) whole += share;
    double below = 0;
    for (const auto& [latency_ns, share] : shares) {
      if ((below += share) >= whole / 2) return latency_ns;
    }
    return 0;
  }

  std::vector<AccessTrace> traces() {
    return formats::open_recording(folder / "memprof.data")->metadata.traces;
  }

  static constexpr int kHugeKib = 256 * 1024;
};

// The margins are for a busy machine; tools/measure-latency holds the figures to narrow ones.

TEST_P(Probed, AChaseHasTheLatencyThatItMeasuresForItself) {
  for (const int kib : {16, kHugeKib}) {
    const double own_ns = record_loop("chase", kib);
    const double probed_ns = median_ns("chase", "big_table");
    EXPECT_GE(probed_ns, 1) << kib;
    EXPECT_NEAR(probed_ns, own_ns, std::max(20.0, 0.6 * own_ns)) << kib;
    const auto chases = [](const AccessTrace& trace) {
      return trace.hops > 50 && trace.hops > trace.repeats / 2;
    };
    EXPECT_TRUE(std::ranges::any_of(traces(), chases)) << kib;
  }
}

TEST_P(Probed, TwoTablesThatOneInstructionReadsAreToldApartByDefault) {
  record_loop("shared", kHugeKib, {});
  const double small_ns = median_ns("read_table", "small_table");
  EXPECT_GE(small_ns, 1);
  EXPECT_GT(median_ns("read_table", "big_table"), 5 * small_ns);
  EXPECT_GT(report_table(folder, "mem").share("mem", "*(estimate)"), 0.1);
  EXPECT_GT(report_table(folder, "object", {"--min-weight", "45"}).share("object", "big_table"),
            0.8);
}

TEST_P(Probed, AScanIsNoRunOfMisses) {
  record_loop("scan", kHugeKib);
  EXPECT_THAT(median_ns("scan", "big_table"), testing::AllOf(testing::Ge(1), testing::Lt(30)));
}

TEST_P(Probed, AWalkFromEachLineToTheNextHasNoLatency) {
  record_loop("stride", kHugeKib);
  EXPECT_GT(report_table(folder, "weight", {"--where", "sym=stride"}).share("weight", "N/A"), 0.9);
  EXPECT_THAT(traces(), testing::Contains(testing::Field(&AccessTrace::stride, 64)))
      << "the probe did not run";
}

TEST_P(Probed, TheSecondOfTwoNeighbouringLinesIsNoHit) {
  record_loop("pair", kHugeKib);
  const ReportTable table = report_table(folder, "weight", {"--where", "sym=pair"});
  EXPECT_GT(table.share("weight", "*-*"), 0.1);
  EXPECT_LT(table.share("weight", "1") + table.share("weight", "2-3"), 0.05);
}

TEST(BriefRuns, CostALongerOneItsProbesWithANoteUnlessTheyWereAskedFor) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  // Without arguments it ends at once.
  const Arguments command = {"sh", "-c", R"(for _ in $(seq 99); do "$0"; done; "$0" chase 16 300)",
                             workload_path("latency_loops")};
  const auto note = testing::HasSubstr("its earlier runs were too short to probe");
  EXPECT_THAT(record_ok(folder, {"--source", "timer"}, command).err, note);
  EXPECT_THAT(record_ok(folder, {"--source", "timer", "--probe"}, command).err, testing::Not(note));
}

TEST_P(Probed, NoProbeMeasuresNothing) {
  record_loop("chase", 16, {"--no-probe"});
  EXPECT_EQ(report_table(folder, "weight").share("weight", "N/A"), 1);
  EXPECT_THAT(traces(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, Probed, testing::Values("timer", "signal"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace memprof::test
