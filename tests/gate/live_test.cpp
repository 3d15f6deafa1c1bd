// The gate on real programs. Changes are far beyond their limits, so that a busy machine agrees.

#include <sstream>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::StartsWith;

void expect_orders_blamed(const Outcome& outcome) {
  ASSERT_EQ(outcome.status, 3) << outcome.out << outcome.err;
  const json first = json::parse(outcome.out)["findings"][0];
  EXPECT_THAT(first["subject"].get<std::string>(), StartsWith("make_orders (gate_objects.c:"));
  EXPECT_EQ(first["field"], "Order::price");
  EXPECT_THAT(first["line"].get<std::string>(), StartsWith("gate_objects.c:"));
}

TEST(LiveGate, ABaselineNamesTheObjectFieldAndLineThatGotWorse) {
  SKIP_UNLESS_X86_64();
  const TempDir folder;
  const Arguments app = {"--", workload_path("gate_objects"), "20"};
  ASSERT_EQ(run_memprof(Arguments{"baseline", "-o", "base"} + app, folder.path()).status, 0);
  const Outcome outcome = run_memprof(
      Arguments{"check", "--baseline", "base", "--format", "json"} + app + Arguments{"500"},
      folder.path());
  expect_orders_blamed(outcome);
  EXPECT_GT(json::parse(outcome.out)["reference_ratio"].get<double>(), 0);
}

TEST(LiveGate, TheOldBuildCanTakeTurnsUnderSignals) {
  SKIP_UNLESS_X86_64();
  const std::string app = workload_path("gate_objects");
  expect_orders_blamed(run_memprof({"check", "--source", "signal", "--format", "json", "--against",
                                    "'" + app + "' 1 100 1", "--", app, "1", "500", "1"}));
}

TEST(LiveGate, AFailingProgramIsAnErrorAndLeavesNoBaseline) {
  const TempDir folder;
  const Outcome outcome = run_memprof({"check", "--against", "true", "--", "sh", "-c", "exit 3"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("ended with status 3"));
  EXPECT_EQ(run_memprof({"check", "--against", "false", "--", "true"}).status, 1);
  EXPECT_EQ(
      run_memprof({"baseline", "-o", folder / "base", "--no-reference", "--", "false"}).status, 1);
  EXPECT_FALSE(read_file(folder / "base"));
}

TEST(LiveGate, EachRunReadsTheWholeInput) {
  const TempDir folder;
  folder.write("input", "line\n");
  const Outcome outcome =
      run_shell(memprof_path() + " check --repeat 2 --max-repeat 2 --against cat -- cat <input",
                folder.path());
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.err, HasSubstr("line\nline\nline\nline\n"));
  EXPECT_THAT(outcome.out, StartsWith("INCONCLUSIVE"));
}

TEST(LiveGate, FalseSharingFailsAndItsPaddedTwinDoesNot) {
  SKIP_UNLESS_X86_64();
  const TempDir folder;
  const Arguments check = {"check",
                           "--repeat",
                           "3",
                           "--max-repeat",
                           "5",
                           "--budget",
                           folder.write("b.toml", "no_false_sharing = true"),
                           "--"};
  const Outcome padded = run_memprof(check + Arguments{workload_path("sharing_atomics_fixed")});
  SKIP_IF_RAN_APART(padded.err);
  EXPECT_EQ(padded.status, 0) << padded.out;
  const Outcome shared = run_memprof(check + Arguments{workload_path("sharing_atomics")});
  SKIP_IF_RAN_APART(shared.err);
  EXPECT_EQ(shared.status, 3);
  EXPECT_THAT(shared.out, StartsWith("REGRESSION: traffic has"));
}

/// The text of each block of that language in the manual.
std::vector<std::string> manual_blocks(const std::string& language) {
  std::istringstream manual(read_file(source_path("docs/ci.md")).value());
  std::vector<std::string> blocks;
  bool inside = false;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("```")) {
      inside = line == "```" + language;
      if (inside) blocks.emplace_back();
    } else if (inside) {
      blocks.back() += line + "\n";
    }
  }
  return blocks;
}

TEST(LiveGate, TheManualsJobsCatchARegression) {
  SKIP_UNLESS_X86_64();
  const std::vector<std::string> jobs = manual_blocks("yaml");
  ASSERT_EQ(jobs.size(), 2U);
  for (const std::string& job : jobs) {
    const TempDir folder;
    folder.write("memprof.toml", manual_blocks("toml").at(0));
    const std::string app = "#!/bin/sh\nexec " + workload_path("gate_objects");
    folder.write("old/build/app", app + " 10 30 10");
    folder.write("build/app", app + " 10 200 10");
    // The step that runs memprof is a block of shell, which ends where its indentation does.
    const size_t start = job.rfind("|\n", job.find("memprof check")) + 2;
    const std::string indent(job.find_first_not_of(' ', start) - start, ' ');
    size_t end = start;
    while (job.compare(end, indent.size(), indent) == 0) end = job.find('\n', end) + 1;
    const Outcome outcome = run_shell(
        "set -e; chmod +x build/app old/build/app; GITHUB_STEP_SUMMARY=summary; memprof() { " +
            memprof_path() + " \"$@\"; }\n" + job.substr(start, end - start),
        folder.path());
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    EXPECT_THAT(read_file(folder / "memprof.xml").value_or(""),
                HasSubstr("<failure type=\"regression\" message=\"make_orders"));
    EXPECT_THAT(read_file(folder / "summary").value_or(outcome.out), HasSubstr("Order::price"));
  }
}

}  // namespace
}  // namespace memprof::test
