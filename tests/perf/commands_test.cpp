// The memprof binary, beside perf.

#include <map>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "support/perf_files.h"
#include "support/profiles.h"

// For tests in which memprof is the program that is recorded.
#ifdef __SANITIZE_THREAD__
#define SKIP_IF_MEMPROF_IS_INSTRUMENTED() \
  GTEST_SKIP() << "the samples would fall on ThreadSanitizer's shadow memory and thread storage"
#else
#define SKIP_IF_MEMPROF_IS_INSTRUMENTED() static_cast<void>(0)
#endif

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr auto kMemoryFiles = std::to_array<const char*>(
    {"mem-cometlake-c2c-make.data", "mem-zen4-ibs-c2c-ring.data", "mem-zen4-ibs-c2c-seqlock.data",
     "mem-skylakesp-ldlat-weightstruct.data"});

void convert_ok(const std::string& from, const std::string& format, const std::string& to) {
  const Outcome outcome = run_memprof({"convert", "-i", from, "--to", format, "-o", to});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
}

/// Every report that depends on what a conversion carries.
std::string reports_of(const std::string& file) {
  std::string text;
  for (const char* keys : {"dso_daddr,weight,mem,op,comm,snoop,precision",
                           "sym,dso,tid,cpu,node,caller,time,addr,phys_daddr,ins_lat,skid"}) {
    const Outcome outcome = run_memprof({"report", "-i", file, "-s", keys, "--format", "json"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    text += outcome.out;
  }
  return text;
}

/// The sum of the numbers that follow `label`.
uint64_t sum_after(const std::string& text, const std::string& label) {
  uint64_t sum = 0;
  for (size_t at = 0; (at = text.find(label, at)) != std::string::npos;) {
    at += label.size();
    sum += std::stoull(text.substr(text.find_first_of("0123456789", at), 20));
  }
  return sum;
}

TEST(AgreementWithPerf, SamplesAndWeightsMatchUnderEveryKey) {
  SKIP_WITHOUT_SHARED();
  using Sums = std::pair<uint64_t, uint64_t>;
  std::map<std::array<std::string, 3>, std::map<std::string, Sums>> perfs;
  for (const auto& row : read_tsv(shared_path("recordings/perf-report.tsv"))) {
    Sums& sums = perfs[{row[0], row[1], row[2]}][row[3]];
    sums = {sums.first + std::stoull(row[4]), sums.second + std::stoull(row[5])};
  }
  ASSERT_GE(perfs.size(), 15U);
  for (const auto& [which, expected] : perfs) {
    const auto& [file, event, key] = which;
    SCOPED_TRACE(testing::PrintToString(which));
    const auto tables = report_tables(shared_path("recordings/" + file), key);
    const auto table = std::ranges::find(tables, event, &ReportTable::event);
    ASSERT_NE(table, tables.end());
    std::map<std::string, Sums> ours;
    Sums difference;
    for (const ReportRow& row : table->rows) {
      // In these files perf cuts the names of commands to the width of its column.
      const bool cut = key == "comm" && file.starts_with("mem-zen4");
      ours[row.keys.at(key).substr(0, cut ? 7 : std::string::npos)] = {row.samples, row.weight_sum};
      difference = {difference.first + row.samples, difference.second + row.weight_sum};
    }
    for (const auto& [label, sums] : expected) {
      difference = {difference.first - sums.first, difference.second - sums.second};
      // We name what perf cannot, and know .bss and the first of the heap from other `anon`.
      if (key != "dso_daddr" || label == "[unknown]" || label == "anon") continue;
      EXPECT_GE(ours[label].first, sums.first) << label;
      EXPECT_GE(ours[label].second, sums.second) << label;
    }
    EXPECT_EQ(difference, Sums());
    if (key != "dso_daddr") {
      EXPECT_EQ(ours, expected);
    }
  }
}

TEST(AgreementWithPerf, LittleOfTheLoadWeightIsUnknown) {
  SKIP_WITHOUT_SHARED();
  const auto tables =
      report_tables(shared_path("recordings/") + kMemoryFiles[0], "dso_daddr", {"--perf-weights"});
  EXPECT_LT(tables.at(0).share("dso_daddr", "?unknown?"), 0.05);
  EXPECT_GT(tables.at(0).share("dso_daddr", "?kernel*"), 0.3);
}

TEST(Convert, ThereAndBackChangesNoReport) {
  SKIP_WITHOUT_SHARED();
  const TempDir folder;
  for (const auto& row : read_tsv(shared_path("recordings/catalog.tsv"))) {
    SCOPED_TRACE(row[0]);
    const std::string original = shared_path("recordings/" + row[0]);
    convert_ok(original, "memprof", folder / "there");
    convert_ok(folder / "there", "perf", folder / "back");
    const std::string expected = reports_of(original);
    EXPECT_TRUE(reports_of(folder / "there") == expected);
    EXPECT_TRUE(reports_of(folder / "back") == expected);
  }
}

TEST(Convert, PerfGivesTheSameTotalsFromOurFile) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_PROGRAM("perf");
  const TempDir folder;
  for (const char* name : kMemoryFiles) {
    SCOPED_TRACE(name);
    const std::string original = shared_path("recordings/") + name;
    convert_ok(original, "perf", folder / "perf.data");
    uint64_t samples = 0;
    uint64_t weight = 0;
    for (const ReportTable& table : report_tables(original, "op")) {
      samples += table.samples;
      for (const ReportRow& row : table.rows) weight += row.weight_sum;
    }
    const auto perf = [&](const std::string& words) {
      return run_shell("DEBUGINFOD_URLS= perf " + words, folder.path()).out;
    };
    EXPECT_EQ(sum_after(perf("report --mem-mode --stdio -s dso_daddr"), "Total weight"), weight);
    EXPECT_EQ(std::ranges::count(perf("script -F tid,addr"), '\n'), samples);
    EXPECT_EQ(sum_after(perf("c2c report --stats --no-source"), "Total records"), samples);
  }
}

TEST(Convert, ATimerRecordingKeepsItsMeaning) {
  SKIP_IF_MEMPROF_IS_INSTRUMENTED();
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  record_ok(folder, {"--source", "timer", "-g", "--duration", "0.3"},
            {memprof_path(), "doctor", "--run-workload"});
  convert_ok(folder / "memprof.data", "perf", folder / "perf.data");
  // A perf.data has no place for the probe's traces, for the time of page faults, or for the
  // thread-local accesses without an address that the loader makes.
  const auto report = [&](const char* file, const Arguments& more = {}) {
    auto whole =
        nlohmann::json::parse(run_memprof(Arguments{"report", "-i", folder / file, "--format=json",
                                                    "-s", "dso_daddr,op,precision,caller"} +
                                          more)
                                  .out);
    auto& table = whole["tables"][0];
    std::erase_if(table["rows"].get_ref<nlohmann::json::array_t&>(),
                  [](const auto& row) { return row["samples"] == 0; });
    for (const char* member : {"bound", "waiting_cost", "unjudged_cost", "fault_cost"}) {
      table.erase(member);
      for (auto& row : table["rows"]) row.erase(member);
    }
    // Namesakes are numbered among those that a file knows, and page faults may know more.
    for (auto& row : table["rows"]) {
      const std::string caller = row["keys"]["caller"];
      row["keys"]["caller"] = caller.substr(0, caller.find('#'));
    }
    std::ranges::sort(table["rows"].get_ref<nlohmann::json::array_t&>(), {},
                      [](const auto& row) { return row.dump(); });
    return whole;
  };
  EXPECT_EQ(report("perf.data")["source"], "timer");
  const Arguments own_code = {"--where", "dso=memprof"};
  EXPECT_EQ(report("perf.data", own_code), report("memprof.data", own_code));
  SKIP_WITHOUT_PROGRAM("perf");
  EXPECT_EQ(std::ranges::count(
                run_shell("perf script -G -F event | grep cpu-clock", folder.path()).out, '\n'),
            report_table(folder, "op").samples);
}

TEST(Convert, SaysWhatIsMissing) {
  const auto usage = [](const Arguments& more) {
    const Outcome outcome = run_memprof(Arguments{"convert"} + more);
    EXPECT_EQ(outcome.status, 2);
    return outcome.err;
  };
  EXPECT_THAT(usage({"-o", "x"}), HasSubstr("--to"));
  EXPECT_THAT(usage({"--to", "perf"}), HasSubstr("-o"));
  EXPECT_THAT(usage({"--to", "perf", "-o", "x", "-i", "a", "-i", "b"}), HasSubstr("-i once"));
}

TEST(PerfData, ComesThroughStandardInputAndSaysHowToGetAddresses) {
  SKIP_WITHOUT_SHARED();
  const Outcome outcome = run_shell("cat pipe-3.4.data | '" + memprof_path() + "' report -i -",
                                    shared_path("recordings"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("1,414 samples"), HasSubstr("memprof record")));
}

TEST(Doctor, TheSelfTestPassesWithTheBestSource) {
  SKIP_IF_MEMPROF_IS_INSTRUMENTED();
  const TempDir folder;
  const Outcome outcome = run_memprof({"doctor", "--self-test", "-o", folder / "summary.txt"});
  const std::string summary = read_file(folder / "summary.txt").value_or("");
  EXPECT_EQ(outcome.status, 0) << outcome.err << summary;
  EXPECT_THAT(summary, AllOf(HasSubstr("memprof record will use"), HasSubstr("Self-test passed")));
}

TEST(Doctor, ARefusedSystemCallHasARemedy) {
  const Arguments refused = {workload_path("refuse_perf"), memprof_path()};
  const Outcome doctor = run(refused + Arguments{"doctor"});
  if (doctor.status == 77) GTEST_SKIP() << "this kernel takes no seccomp filters";
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("perf_event_open"), HasSubstr("will use signal")));
  const TempDir folder;
  const Outcome outcome =
      run(refused + Arguments{"record", "--source", "timer", "true"}, folder.path());
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("perf_event_open"), HasSubstr("; ")));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1);
}

}  // namespace
}  // namespace memprof::test
