// Call paths of an -O2 program that keeps no frame pointers, through the real binary.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/text.h"
#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class CallPaths : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    SKIP_WITHOUT_TIMER();
  }

  Outcome record(const Arguments& options, const std::string& scenario, int milliseconds = 150) {
    return record_ok(folder, Arguments{"--source", source, "--no-probe"} + options,
                     {program, scenario, std::to_string(milliseconds)});
  }
  std::string output(const Arguments& arguments) {
    const Outcome outcome = run_memprof(arguments, folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  /// Of the time in `walk`.
  double share_under(const std::string& pattern) {
    const auto cost = [&](const Arguments& more) {
      return static_cast<double>(
          report_table(folder, "sym", Arguments{"--where", "sym=walk"} + more).cost);
    };
    return cost({"--where", "under=" + pattern}) / cost({});
  }
  /// The line of the workload that has this comment.
  uint32_t line_of(std::string_view comment) const {
    const std::string text = read_file(source_file).value_or("");
    return static_cast<uint32_t>(std::ranges::count(text.substr(0, text.find(comment)), '\n') + 1);
  }

  TempDir folder;
  std::string source = "timer";
  std::string program = workload_path("call_paths");
  std::string source_file = source_path("tests/workloads/call_paths.cpp");
};

TEST_F(CallPaths, SplitThreeToOneInEveryView) {
  EXPECT_THAT(record({"-g"}, "two", 600).err, Not(HasSubstr("cut short")));
  EXPECT_NEAR(share_under("often"), 0.75, 0.05);
  EXPECT_EQ(share_under("inlined_helper"), share_under("often"));
  EXPECT_NEAR(share_under("seld*"), 0.25, 0.05);
  EXPECT_EQ(share_under("main"), 1);

  const uint32_t line = line_of("The call in seldom");
  const json row = json::parse(
      output({"report", "-g", "-s", "sym", "--format", "json"}))["tables"][0]["rows"][0];
  ASSERT_EQ(row["callers"].size(), 2U);
  EXPECT_EQ(row["callers"][0]["inlined"], true);
  EXPECT_EQ(row["callers"][0]["callers"][0]["function"], "often");
  const json& seldom = row["callers"][1];
  EXPECT_EQ(seldom["line"], line);
  EXPECT_EQ(row["callers"][0]["cost"].get<uint64_t>() + seldom["cost"].get<uint64_t>(),
            row["cost"]);

  const std::string frame = fmt::format("<- seldom (call_paths.cpp:{})", line);
  EXPECT_THAT(output({"report", "-g"}), HasSubstr(frame));
  EXPECT_THAT(output({"report", "-g", "--format", "markdown"}), HasSubstr(frame.substr(3)));
  EXPECT_THAT(output({"report", "--format", "html"}), HasSubstr(frame.substr(3)));
  EXPECT_THAT(output({"script"}), HasSubstr(frame + " <- main ("));
  EXPECT_THAT(output({"convert", "--to", "folded", "-o", "-"}),
              HasSubstr(";main;often;inlined_helper;walk;"));

  const json function =
      json::parse(output({"annotate", "seldom", "--format", "json"}))["tables"][0]["functions"][0];
  const json& lines = function["lines"];
  const auto call = std::find_if(lines.begin(), lines.end(),
                                 [&](const json& one) { return one["line"] == line; });
  ASSERT_NE(call, lines.end());
  EXPECT_EQ((*call)["call_cost"], seldom["cost"]);
  EXPECT_GE(function["inclusive_cost"], seldom["cost"]);

  const auto status_with_limit = [&](const std::string& most) {
    folder.write("budget.toml", "[[limit]]\nunder = 'seldom'\nmax_share = '" + most + "'\n");
    return run_memprof({"check", "-i", "memprof.data", "--budget", "budget.toml"}, folder.path())
        .status;
  };
  EXPECT_EQ(status_with_limit("50%"), 0);
  EXPECT_EQ(status_with_limit("10%"), 3);
  const Arguments own_run = {"check", "--budget", "budget.toml", "--source",
                             source,  "--repeat", "2",           "--no-reference",
                             "--",    program,    "two",         "100"};
  EXPECT_THAT(run_memprof(own_run, folder.path()).out, HasSubstr("REGRESSION: under=seldom"));
}

TEST_F(CallPaths, SplitThreeToOneUnderSignals) {
  source = "signal";
  EXPECT_THAT(record({"-g"}, "two", 2500).err, Not(HasSubstr("cut short")));
  EXPECT_NEAR(share_under("often"), 0.75, 0.08);
  EXPECT_EQ(share_under("main"), 1);
}

TEST_F(CallPaths, AreFoundInAStaticProgramByItsDebugFrames) {
  must_run("g++ -O2 -g -static -fno-exceptions -fno-asynchronous-unwind-tables " + source_file,
           folder);
  program = folder / "a.out";
  record({"-g"}, "two");
  EXPECT_EQ(share_under("main"), 1);
}

TEST_F(CallPaths, AreFoundInAnAttachedProgram) {
  must_run(fmt::format("{} two 20000 & {} record --source timer -g -p $! -- sleep 0.4; kill $!",
                       program, memprof_path()),
           folder);
  EXPECT_EQ(share_under("main"), 1);
}

TEST_F(CallPaths, PassThroughASignalHandler) {
  record({"-g"}, "handler");
  EXPECT_EQ(share_under("walk <- seldom <- on_signal <- * <- main <- *"), 1);
}

TEST_F(CallPaths, OfAThreadLeaveOutTheAgent) {
  record({"-g"}, "thread");
  EXPECT_EQ(share_under("often"), 1);
  EXPECT_EQ(share_under("memprof::*") + share_under("[cut]"), 0);
}

TEST_F(CallPaths, AreCutAndCountedAtCodeWithoutRules) {
  for (const char* name : {"timer", "signal"}) {
    source = name;
    record({"-g"}, "undescribed");
    EXPECT_EQ(share_under("walk <- undescribed <- [cut]"), 1);
    EXPECT_THAT(output({"report"}),
                ContainsRegex("% of the call paths .* are cut short.* in call_paths"));
  }
}

TEST_F(CallPaths, ReachAsFarAsTheStackIsCopied) {
  EXPECT_THAT(record({"-g"}, "large").err, HasSubstr("--stack-bytes"));
  EXPECT_EQ(share_under("walk <- seldom <- with_large_frame <- [cut]"), 1);
  record({"-g", "--stack-bytes", "50000"}, "large");
  EXPECT_EQ(share_under("main"), 1);
}

TEST_F(CallPaths, ALibrarysTimeIsShownAtItsCallEvenWithoutThem) {
  const std::string line = fmt::format("call_paths.cpp:{}", line_of("The call in clear"));
  for (const char* name : {"timer", "signal"}) {
    source = name;
    record({}, "library", 400);
    EXPECT_GT(report_table(folder, "own_line").share("own_line", line), 0.7);
    EXPECT_LT(report_table(folder, "srcline").share("srcline", line), 0.1);
    EXPECT_EQ(report_table(folder, "caller").rows.at(0).keys.at("caller"), "N/A");
    EXPECT_THAT(output({"report"}), HasSubstr("at " + line + " in clear"));
  }
  EXPECT_THAT(run_memprof({"report", "-g"}, folder.path()).err, HasSubstr("record with -g"));
  EXPECT_THAT(run_memprof({"report", "--where", "under=main"}, folder.path()).err,
              HasSubstr("record with -g"));
}

}  // namespace
}  // namespace memprof::test
