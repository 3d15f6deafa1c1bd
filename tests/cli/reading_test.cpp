#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/text.h"
#include "support/made_recording.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class ReadingCommands : public testing::Test {
 protected:
  ReadingCommands() {
    MadeRecording made;
    made.map(1, 0x10000, 0x20000, "/data/=big");
    made.map(1, 0x20000, 0x30000, "[heap]");
    for (uint64_t i = 0; i < 4000; ++i) {
      // Times are out of order, across chunks too.
      made.samples.push_back({.time_ns = i * 1237 % 4000,
                              .pid = 1,
                              .tid = 1 + i % 2,
                              .flags = kHasAddress,
                              .addr = i % 4 == 0 ? 0x20000U : 0x10000U,
                              .period = 1000});
    }
    made.save(folder / "memprof.data");
  }

  Outcome memprof(const std::string& arguments) {
    return run_shell("set -o pipefail; '" + memprof_path() + "' " + arguments, folder.path());
  }

  TempDir folder;
};

TEST_F(ReadingCommands, JsonHasTheDocumentedShape) {
  const json report = json::parse(memprof("report --format json").out);
  EXPECT_EQ(report["schema"], 1);
  EXPECT_EQ(report["source"], "timer");
  EXPECT_EQ(report["sort"], json::array({"object"}));
  EXPECT_EQ(report["lost"], json::parse(R"({"ring": 0, "hardware": 0, "throttled": 0})"));
  EXPECT_EQ(report["tables"][0]["unit"], "ns");
  EXPECT_EQ(report["tables"][0]["rows"][1],
            json::parse(
                R"({"keys": {"object": "[heap]"}, "samples": 1000, "cost": 1000000, "share": 0.25,
              "waiting_cost": 0, "unjudged_cost": 0, "fault_cost": 0})"));
}

TEST_F(ReadingCommands, LimitsLeaveARestAndHierarchiesNest) {
  const json table =
      json::parse(memprof("report -s dso_daddr,tid --hierarchy --percent-limit 30% --format json")
                      .out)["tables"][0];
  EXPECT_EQ(table["rest"]["share"], 0.25);
  EXPECT_EQ(table["rows"][0]["rows"][0]["keys"],
            json::parse(R"({"dso_daddr": "=big", "tid": "2"})"));
  EXPECT_EQ(table["rows"][0]["rest"]["samples"], 1000);
}

TEST_F(ReadingCommands, WritesCsvAndMarkdown) {
  EXPECT_THAT(memprof("report --top 1 --format csv").out,
              testing::EndsWith("p99,waiting_cost,unjudged_cost,fault_cost\n"
                                "cpu-clock,'=big,3000,3000000,ns,0.75,,,,,,,,,0,0,0\n"));
  EXPECT_EQ(memprof("report -s object --format markdown -o out.md").out, "");
  EXPECT_THAT(*read_file(folder / "out.md"),
              HasSubstr("| 25.0% | 1.00 ms | 0 ns | 1,000 | `[heap]` |\n"));
}

TEST_F(ReadingCommands, MergesInputsAndReadsStandardInput) {
  EXPECT_EQ(json::parse(
                memprof("report -i memprof.data -i - --format json < memprof.data").out)["samples"],
            8000);
}

TEST_F(ReadingCommands, ScriptIsInTimeOrderAndSurvivesAClosedPipe) {
  const std::string out = memprof("script --format json").out;
  uint64_t expected_ns = 0;
  for (const std::string_view line : split(out, '\n'))
    ASSERT_EQ(json::parse(line)["time_ns"], expected_ns++);
  EXPECT_EQ(expected_ns, 4000);
  const Outcome cut = memprof("script | head -1");
  EXPECT_EQ(cut.status, 0);
  EXPECT_EQ(cut.err, "");
}

TEST_F(ReadingCommands, BadInputGetsOneLineWithTheRemedy) {
  folder.write("empty", "");
  folder.write("foreign", "hello, this is no recording");
  folder.write("stub", read_file(folder / "memprof.data")->substr(0, 20));
  const std::initializer_list<std::tuple<std::string, int, std::string>> cases = {
      {"report -i missing", 1, "memprof record"},
      {"report -i empty", 1, "is empty"},
      {"script -i foreign", 1, "neither a memprof.data"},
      {"report -i stub", 1, "cut short"},
      {"report -i /dev/zero", 1, "device"},
      {"report -s dso_dadr", 2, "did you mean 'dso_daddr'?"},
      {"report --where object", 2, "KEY=VALUE"},
      {"report --format yaml", 2, "choose from text"},
      {"report --top -1", 2, "whole number"},
      {"report --percent-limit 1,5", 2, "as in 2.5"},
      {"report --min-weight 5", 1, "needs latencies"},
      {"report memprof.data", 2, "with -i"},
      {"report -o memprof.data", 2, "both the input"},
      {"report > /dev/full", 1, "free some space"},
      {"reprot", 2, "did you mean 'report'?"}};
  for (const auto& [arguments, status, message] : cases) {
    const Outcome outcome = memprof(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
}

}  // namespace
}  // namespace memprof::test
