// Each program runs alone and under memprof, and must do the same. memprof says what it gave up.

#include <unistd.h>

#include <filesystem>
#include <regex>

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kCannotRun = 77;

std::string agent_library() {
  return std::filesystem::path(memprof_path()).replace_filename("libmemprof-agent.so");
}

class Harm : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (source() == "timer") SKIP_WITHOUT_TIMER();
  }
  std::string source() const { return GetParam(); }

  /// Expects the same status and output, and one note on the agent that has `cause` in it, or none.
  void expect_unharmed(const Arguments& command, const std::string& cause = {}) {
    SCOPED_TRACE(testing::PrintToString(command));
    const Outcome alone = run(command, folder.path());
    if (alone.status == kCannotRun) GTEST_SKIP() << "this machine cannot run " << command.back();
    ASSERT_EQ(alone.status, 0) << alone.err;
    const Outcome recorded = run_memprof(
        Arguments{"record", "--source", source(), "--probe", "--"} + command, folder.path());
    EXPECT_EQ(recorded.status, 0);
    EXPECT_EQ(recorded.out, alone.out);
    std::string programs_own;
    std::vector<std::string_view> notes;
    for (const std::string_view line : split(recorded.err, '\n')) {
      if (line.starts_with("memprof: the agent")) notes.push_back(line);
      if (!line.empty() && !line.starts_with("memprof")) programs_own += std::string(line) + "\n";
    }
    EXPECT_EQ(programs_own, alone.err);
    if (cause.empty()) {
      EXPECT_THAT(notes, IsEmpty());
    } else {
      EXPECT_THAT(notes, ElementsAre(HasSubstr(cause)));
    }
  }

  /// Builds `child` in the test's folder, and starts it in every way.
  void expect_child_unharmed(const std::string& build, const std::string& cause) {
    folder.write("child.c",
                 "int puts(const char*); int main(void) { return puts(\"hello\") < 0; }");
    if (run_shell(build + " && ./child", folder.path()).status != 0) {
      GTEST_SKIP() << "this machine cannot build and run: " << build;
    }
    expect_unharmed({"env", "PATH=/bin:" + folder.path(), workload_path("harm_launcher"),
                     folder / "child", "child"},
                    cause);
  }

  /// The share of the samples in the plug-in's loop whose site matches.
  double share_of_site(const std::string& glob, const Arguments& more = {}) {
    const ReportTable table =
        report_table(folder, "alloc_site", Arguments{"--where", "sym=use"} + more);
    EXPECT_GT(table.samples, 3);
    return table.share("alloc_site", glob);
  }

  TempDir folder;
};

Arguments restricted(const std::string& name) {
  return {workload_path("harm_restricted"), name};
}
Arguments host(const std::string& name) {
  return {workload_path("harm_host"), name};
}

TEST_P(Harm, SeccompStrictMode) {
  expect_unharmed(restricted("strict"), "seccomp filter");
}

TEST_P(Harm, AFilterOnAllThreads) {
  expect_unharmed(restricted("all_threads"), "seccomp filter");
}

TEST_P(Harm, AFilterThatThreadsAndChildrenInherit) {
  expect_unharmed(restricted("filtered_family"), "seccomp filter");
}

TEST_P(Harm, NoTimeStampCounter) {
  expect_unharmed(restricted("no_clock"), "time-stamp counter");
}

TEST_P(Harm, TightLimitsOnMemory) {
  expect_unharmed(restricted("address_space"), "ulimit -v");
  expect_unharmed(restricted("data"), "ulimit -v");
  expect_unharmed(Arguments{"sh", "-c", "ulimit -v 30000; \"$@\"; true", "sh"} +
                      restricted("allocates") + Arguments{"24"},
                  "ulimit -v");
}

TEST_P(Harm, LimitsThatTheAgentFitsInto) {
  expect_unharmed(restricted("generous_limit"));
  expect_unharmed(restricted("no_files"));
}

TEST_P(Harm, ATightLimitOnPendingSignals) {
  if (source() == "timer") SKIP_UNLESS_X86_64();  // Only the probe has timers there.
  expect_unharmed(restricted("few_signals"), "ulimit -i");
}

TEST_P(Harm, AChangeOfUserBeforeExec) {
  SKIP_WITHOUT_PROGRAM("setpriv");
  if (::getuid() != 0) GTEST_SKIP() << "only root can change its user";
  expect_unharmed({"setpriv", "--reuid=65534", "/bin/echo", "hello"}, "changed its user");
}

TEST_P(Harm, LockedMemory) {
  expect_unharmed(restricted("locks"), "mlockall");
}

TEST_P(Harm, SmallStacks) {
  for (const char* name : {"coroutine", "coroutine_and_crash_handler", "full_thread_stack"}) {
    expect_unharmed({workload_path("harm_stacks"), name});
  }
}

TEST_P(Harm, AlternateStacks) {
  for (const char* name : {"busy_handlers", "overflows", "two_at_once", "reused_alternate_stack",
                           "handler_before_stack", "tiny_alternate_stack"}) {
    expect_unharmed({workload_path("harm_stacks"), name});
  }
}

TEST_P(Harm, AMuslChild) {
  expect_child_unharmed("musl-gcc child.c -o child", "glibc");
}

TEST_P(Harm, AStaticChild) {
  expect_child_unharmed("cc -static child.c -o child", "statically linked");
}

TEST_P(Harm, ASanitisedChildWithItsOwnOptions) {
  folder.write("options.c", R"(const char* __asan_default_options() { return "detect_leaks=0"; })");
  expect_child_unharmed("cc -fsanitize=address child.c options.c -o child", "sanitizer");
}

TEST_P(Harm, A32BitChild) {
  // It needs the 32-bit loader, but no 32-bit headers or start files.
  folder.write("start.s", ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n");
  expect_child_unharmed("cc -m32 -nostdlib -pie start.s -o child", "32-bit");
}

TEST_P(Harm, AScriptWhoseInterpreterIsUnfit) {
  folder.write("hello.c", "int main(void) { return 0; }");
  folder.write("child", "#! " + folder / "interpreter" + " -x\n");
  expect_child_unharmed("cc -static hello.c -o interpreter && chmod +x child", "statically linked");
}

TEST_P(Harm, TheLoaderListsTheProgramsOwnLibraries) {
  expect_unharmed({"sh", "-c", "LD_TRACE_LOADED_OBJECTS=1 /bin/sh | cut -d'(' -f1"});
}

TEST_P(Harm, APluginKeepsItsOperatorNew) {
  expect_unharmed(host("own_operators"));
}

TEST_P(Harm, AnAllocatorKeepsItsOperatorNew) {
  expect_unharmed(Arguments{"env", "LD_PRELOAD=" + workload_path("harm_allocator.so")} +
                  host("own_operators"));
}

TEST_P(Harm, ThreadsThatOnlyFree) {
  expect_unharmed(host("foreign_threads"));
}

TEST_P(Harm, BlocksOfADeeplyBoundPluginAreFollowed) {
  SKIP_UNLESS_X86_64();
  expect_unharmed(host("deep_binding"));
  EXPECT_EQ(share_of_site("*make_old_block*"), 0);
  EXPECT_GT(share_of_site("*run_first*"), 0);
}

TEST_P(Harm, BlocksFromTheCLibrarysOtherEntrancesAreFollowed) {
  SKIP_UNLESS_X86_64();
  for (const std::string name : {"prefixed_names", "library_handle"}) {
    expect_unharmed(host(name));
    EXPECT_EQ(share_of_site("*make_old_block*"), 0) << name;
    EXPECT_GT(share_of_site("*" + name + "*"), 0) << name;
  }
}

TEST_P(Harm, BlocksFromAnAllocatorsOwnEntrancesAreFollowed) {
  SKIP_UNLESS_X86_64();
  expect_unharmed(Arguments{"env", "LD_PRELOAD=libjemalloc.so.2"} + host("jemalloc_names"));
  if (IsSkipped()) return;
  EXPECT_EQ(share_of_site("*make_old_block*"), 0);
  EXPECT_GT(share_of_site("*jemalloc_names*"), 0);
}

TEST_P(Harm, AnotherNamespaceTakesTheNamesAway) {
  SKIP_UNLESS_X86_64();
  expect_unharmed(host("other_namespace"), "dlmopen");
  EXPECT_EQ(share_of_site("*make_old_block*"), 0);
}

TEST_P(Harm, AnUnloadedPluginsStacksDoNotNameTheNextOnesBlocks) {
  SKIP_UNLESS_X86_64();
  expect_unharmed(host("replaced_plugin"));
  EXPECT_EQ(share_of_site("*run_first*", {"--where", "dso=harm_later.so"}), 0);
  EXPECT_GT(share_of_site("*run_later*", {"--where", "dso=harm_later.so"}), 0);
}

INSTANTIATE_TEST_SUITE_P(, Harm, testing::Values("timer", "signal"),
                         [](const auto& source) { return source.param; });

TEST(Starting, NeedsNoGlibcNewerThan2_17) {
  SKIP_WITHOUT_PROGRAM("readelf");
  const std::string listing = run({"readelf", "-W", "--version-info", "-d", agent_library()}).out;
  const auto matches = [&](const std::regex& pattern) {
    return std::vector<std::string>(
        std::sregex_token_iterator(listing.begin(), listing.end(), pattern, 1), {});
  };
  EXPECT_THAT(matches(std::regex(R"(Shared library: \[(\S+)\])")), ElementsAre("libc.so.6"));
  const std::vector<std::string> versions = matches(std::regex(R"(Name: GLIBC_(\S+))"));
  EXPECT_THAT(versions, testing::Not(IsEmpty()));
  EXPECT_THAT(versions, testing::Each(testing::MatchesRegex(R"(2\.([0-9]|1[0-7])(\.[0-9])?)")));
}

TEST(Starting, AMuslProgramRunsWithoutTheAgentOrEvenWithIt) {
  SKIP_WITHOUT_PROGRAM("musl-gcc");
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  folder.write("a.c",
               "char* strdup(const char*); int puts(const char*);\n"
               "int main(int n, char** v) { return puts(strdup(v[1])) < 0; }");
  ASSERT_EQ(run_shell("musl-gcc a.c", folder.path()).status, 0);
  const Outcome recorded = record_ok(folder, {"--source", "timer"}, {folder / "a.out", "hello"});
  EXPECT_EQ(recorded.out, "hello\n");
  EXPECT_THAT(recorded.err, HasSubstr("glibc"));
  // As when it is started behind the agent's back.
  const Outcome preloaded = run({"env", "LD_PRELOAD=" + agent_library(), folder / "a.out", "hi"});
  EXPECT_EQ(preloaded.out + preloaded.err, "hi\n");
}

TEST(Starting, AFilterAroundMemprofThatWouldKillForTheAgentKeepsItOut) {
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  const Outcome outcome =
      run(restricted("filtered") +
              Arguments{memprof_path(), "record", "--source", "timer", "--", "echo", "hello"},
          folder.path());
  if (outcome.status == kCannotRun) GTEST_SKIP() << "this kernel takes no seccomp filter";
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "hello\n");
  EXPECT_THAT(outcome.err, HasSubstr("seccomp filter"));
}

}  // namespace
}  // namespace memprof::test
