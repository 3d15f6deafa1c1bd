#include <sched.h>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/utf8.h"
#include "support/perf_files.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class SharingSuite : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    SKIP_WITHOUT_TIMER();
    cpu_set_t cpus;
    ASSERT_EQ(::sched_getaffinity(0, sizeof cpus, &cpus), 0);
    if (CPU_COUNT(&cpus) < 2) GTEST_SKIP() << "threads on one CPU cannot contend";
  }

  /// Null if the program says that the machine kept its threads apart.
  nlohmann::json c2c_of(const std::string& program) {
    const Outcome run =
        record_ok(folder, {"--source", "timer"}, {workload_path("sharing_" + program)});
    if (ran_apart(run.out)) {
      unjudged += " " + program;
      return {};
    }
    return nlohmann::json::parse(run_memprof({"c2c", "--format", "json"}, folder.path()).out);
  }

  void TearDown() override {
    if (!unjudged.empty()) GTEST_SKIP() << "the threads had no two CPUs at once in" << unjudged;
  }

  TempDir folder;
  std::string unjudged;
};

std::string verdict_in(const nlohmann::json& c2c) {
  for (const auto& line : c2c["lines"]) {
    if (line["verdict"] == "false-sharing" || line["verdict"] == "both") return line["verdict"];
  }
  if (!c2c["lines"].empty()) return c2c["lines"][0]["verdict"];
  return c2c["conclusion"] == "no-contention" ? "none" : c2c["conclusion"];
}

TEST_F(SharingSuite, EachProgramGetsItsVerdict) {
  const auto cases = read_tsv(source_path("tests/workloads/sharing/expected.tsv"));
  ASSERT_GE(cases.size(), 16);
  for (const auto& one : cases) {
    const nlohmann::json c2c = c2c_of(one[0]);
    if (c2c.is_null()) continue;
    EXPECT_THAT(split(one[1], ' '), testing::Contains(verdict_in(c2c))) << one[0] << c2c.dump(1);
  }
}

TEST_F(SharingSuite, EachKindOfProblemGetsItsRemedy) {
  const std::map<std::string, std::string> remedies = {
      {"atomics", "declare Traffic::received alignas(64)"},
      {"slots", "Pad each element to 64 bytes: declare Slot alignas(64)"},
      {"blocks", "Neighbouring heap blocks from main (blocks.cpp:"},
      {"read_beside_atomic", "Separate Meter::step from Meter::total"},
      {"shared_atomic", "the atomic Tickets::next, in draw"},
      {"shared_lock", "take the lock Account::mutex"}};
  for (const auto& [program, remedy] : remedies) {
    const nlohmann::json c2c = c2c_of(program);
    if (c2c.is_null()) continue;
    EXPECT_THAT(c2c["lines"].at(0)["remedy"].get<std::string>(), HasSubstr(remedy));
    EXPECT_TRUE(c2c["hitm"].is_null());
    const std::string text = run_memprof({"c2c"}, folder.path()).out;
    for (const std::string_view line : split(text, '\n')) EXPECT_LE(display_width(line), 100);
  }
}

TEST_F(SharingSuite, OneThreadGetsASentence) {
  record_ok(folder, {"--source", "timer"}, {workload_path("phases"), "20"});
  EXPECT_EQ(run_memprof({"c2c"}, folder.path()).out,
            "Only one thread ran, so no cache line was contended.\n");
}

TEST_F(SharingSuite, FaultsTellWhoTouchedEachObjectFirst) {
  record_ok(folder, {"--source", "faults"}, {workload_path("phases"), "1"});
  const auto c2c = nlohmann::json::parse(
      run_memprof({"c2c", "--format", "json", "--where", "object=chase_links"}, folder.path()).out);
  EXPECT_EQ(c2c["first_touch"].at(0)["sym"], "set_up");
}

}  // namespace
}  // namespace memprof::test
