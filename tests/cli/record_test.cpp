#include <sys/stat.h>

#include <filesystem>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/file.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class RecordCommand : public testing::Test {
 protected:
  /// Runs a script in the folder, with `memprof` and `phases` as variables.
  Outcome shell(const std::string& script) {
    return run_shell(
        "memprof='" + memprof_path() + "'; phases='" + workload_path("phases") + "'\n" + script,
        folder.path());
  }
  size_t files() const {
    return std::distance(std::filesystem::directory_iterator(folder.path()),
                         std::filesystem::directory_iterator());
  }

  TempDir folder;
};

TEST_F(RecordCommand, LeavesTheProgramItsInputOutputAndStatus) {
  const Outcome outcome =
      shell("echo in | $memprof record sh -c 'cat; echo \"$@\" >&2; exit 7' sh -o -- x");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "in\n");
  EXPECT_THAT(outcome.err, testing::StartsWith("-o -- x\n"));
  EXPECT_THAT(
      outcome.err,
      testing::ContainsRegex("memprof: [a-z]+ .*samples?, none lost, .* next: memprof report\n$"));
  EXPECT_EQ(shell("$memprof record -- sh -c 'kill -TERM $$'").status, 128 + 15);
}

TEST_F(RecordCommand, LeavesTheProgramItsSignalsAndDescriptors) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer starts a thread before main, for which glibc takes a signal";
#endif
  const std::string look = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
  EXPECT_EQ(shell("trap '' CHLD; $memprof record --no-heap -- " + look).out,
            shell("trap '' CHLD; " + look).out);
  EXPECT_EQ(shell("$memprof record -- ls /proc/self/fd").out, shell("ls /proc/self/fd").out);
}

TEST_F(RecordCommand, KeepsTheEarlierRecordingAsOldAndBothPrivate) {
  folder.write("memprof.data", "earlier");
  ASSERT_EQ(shell("$memprof record -- true").status, 0);
  EXPECT_EQ(read_file(folder / "memprof.data.old"), "earlier");
  struct stat status = {};
  ASSERT_EQ(::stat((folder / "memprof.data").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST_F(RecordCommand, ARunThatCannotStartLeavesTheEarlierRecordingWhereItWas) {
  folder.write("memprof.data", "earlier");
  folder.write("text", "not a program");
  ::chmod(folder.write("my-app", "#!/no/such/shell\n").c_str(), 0755);
  const std::initializer_list<std::tuple<std::string, int, std::string>> cases = {
      {"-- no-such-program", 127, "check its name"},
      {"-- my-app", 127, "did you mean ./my-app?"},
      {"-- ./text", 126, "chmod +x"},
      {"-- ./my-app", 127, "interpreter"},
      {"-o no/such/folder -- true", 125, "check the path"},
      {"-p 2147483647", 125, "no process"},
      {"-o /dev/full -- touch ran", 125, "free some space"},
      {"", 2, "nothing to record"},
      {"--sorce timer true", 2, "did you mean '--source'?"},
      {"-F many true", 2, "--freq: 'many'"},
      {"-t read true", 2, "load, store"},
      {"--alloc-wrapper '(' true", 2, "--alloc-wrapper"}};
  for (const auto& [arguments, status, message] : cases) {
    const Outcome outcome = shell("$memprof record " + arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(read_file(folder / "memprof.data"), "earlier");
    EXPECT_EQ(files(), 3) << arguments;
  }
}

TEST_F(RecordCommand, AnInterruptLeavesAWholeFile) {
  // With job control on, a background command does not ignore SIGINT.
  const Outcome outcome = shell(
      "set -m; $memprof record -- sh -c 'touch began; exec \"$0\" 20000' $phases &\n"
      "until [ -e began ]; do sleep 0.05; done; sleep 0.5; kill -INT $!; wait $!");
  EXPECT_EQ(outcome.status, 128 + 2);
  const Outcome report = shell("$memprof report -s comm");
  EXPECT_EQ(report.err, "");
  EXPECT_THAT(report.out, HasSubstr("phases"));
}

TEST_F(RecordCommand, ADiskThatFillsUpDoesNotStopTheProgram) {
  SKIP_WITHOUT_TIMER();  // The limit also refuses the agent's memory, which `signal` needs.
  const Outcome outcome = shell("ulimit -f 2; $memprof record --no-heap -- $phases 200");
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.out, HasSubstr("arithmetic"));
  EXPECT_THAT(outcome.err, HasSubstr("cannot write memprof.data"));
  EXPECT_THAT(shell("$memprof report").err, HasSubstr("cut short"));
}

TEST_F(RecordCommand, RecordsWithoutHeapNamesIfTheAgentIsMissing) {
  SKIP_WITHOUT_TIMER();
  const Outcome outcome = shell("cp $memprof alone; ./alone record -- true");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("heap blocks are not named"));
}

TEST_F(RecordCommand, KeepsTheProgramsStatusWhenNobodyReadsItsMessages) {
  const Outcome outcome = shell(
      "$memprof record -- sh -c 'until [ -e closed ]; do sleep 0.01; done; exit 7' 2>&1 |\n"
      "  { exec <&-; touch closed; }; exit ${PIPESTATUS[0]}");
  EXPECT_EQ(outcome.status, 7);
}

TEST_F(RecordCommand, SaysWhichLimitIsTooLow) {
  int refusals = 0;
  for (int limit = 8; limit < 20; ++limit) {
    const Outcome outcome = shell(fmt::format("ulimit -n {}; $memprof record -- true", limit));
    if (outcome.status != 125) continue;
    ++refusals;
    EXPECT_THAT(outcome.err, HasSubstr("ulimit -n")) << limit;
  }
  EXPECT_GT(refusals, 0);
}

TEST_F(RecordCommand, WorksOnASmallStackAndLeavesTheProgramItsLimit) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer cannot follow a switch of stacks";
#endif
  const Outcome outcome = shell(
      "set -e; ulimit -s 128; $memprof record -- sh -c 'ulimit -s; $0 20 >/dev/null' $phases\n"
      "$memprof convert --to perf -o perf.data; $memprof report -i perf.data --sort srcline");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith("128\n"));
  EXPECT_THAT(outcome.out, HasSubstr("phases.cpp:"));
}

TEST_F(RecordCommand, WorksUnderLowLimits) {
  const Outcome outcome =
      shell("ulimit -Sn 20; ulimit -l 64; $memprof record -- sh -c 'ulimit -n; $0 20' $phases");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith("20\n"));
  EXPECT_GT(report_table(folder, "sym").share("sym", "gather"), 0);
}

}  // namespace
}  // namespace memprof::test
