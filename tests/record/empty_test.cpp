// A recording without samples says why, when it is made and when it is read.

#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/clock.h"
#include "record/empty_cause.h"
#include "support/machine.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class EmptyRecording : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_TIMER(); }

  /// Runs a script in which `record` records with the timer, and `app` is a busy program.
  Outcome shell(const std::string& script) {
    return run_shell(
        fmt::format("cp '{}' app; record() {{ $as '{}' record --source timer \"$@\"; }}; {}",
                    workload_path("phases"), memprof_path(), script),
        folder.path());
  }
  void expect_cause(const std::string& script, const std::string& cause) {
    EXPECT_THAT(shell(script).err, AllOf(HasSubstr("no samples: "), HasSubstr(cause))) << script;
    EXPECT_THAT(run_memprof({"report"}, folder.path()).out,
                AllOf(HasSubstr("No samples: "), HasSubstr(cause), Not(HasSubstr("longer run"))));
  }

  /// Whether `record` can run as nobody, and a program can gain privileges.
  bool can_change_user() {
    struct statvfs mount = {};
    return ::getuid() == 0 && ::statvfs(folder.path().c_str(), &mount) == 0 &&
           (mount.f_flag & ST_NOSUID) == 0 &&
           run_shell(
               "! grep -q 'NoNewPrivs:.1' /proc/self/status && [ $(cat "
               "/proc/sys/kernel/perf_event_paranoid) -le 2 ] && " +
               kNobody + "test -x '" + memprof_path() + "'")
                   .status == 0;
  }

  const std::string kNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
  TempDir folder;
};

TEST_F(EmptyRecording, BlamesADelayThatOutlastsTheRun) {
  expect_cause("record -D 1m -- true", "before the delay");
}

TEST_F(EmptyRecording, BlamesSleep) {
  expect_cause("sleep 30 & sleep 0.3; record -p $! --duration 0.3; kill $!", "asleep");
}

TEST_F(EmptyRecording, BlamesChildrenThatAttachingLeftOut) {
  expect_cause("sh -c 'sleep 2; :' >/dev/null 2>&1 & sleep 0.3; record -p $! --duration 0.1",
               "waits for children");
}

TEST_F(EmptyRecording, BlamesOtherCpus) {
  SKIP_WITHOUT_PROGRAM("taskset");
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  if (!CPU_ISSET(0, &cpus) || !CPU_ISSET(1, &cpus))
    GTEST_SKIP() << "CPUs 0 and 1 are not both ours";
  expect_cause("as='taskset -c 0'; record -C 1 -- ./app 20", "given to -C");
}

TEST_F(EmptyRecording, BlamesALowRate) {
  expect_cause("record -c 100000000000 -- ./app 20", "sample was due");
}

TEST_F(EmptyRecording, BlamesPrivileges) {
  SKIP_WITHOUT_PROGRAM("setpriv");
  if (!can_change_user()) GTEST_SKIP() << "this needs root, and a build that others can run";
  const std::string as_nobody = "chmod 777 .; rm -f memprof.data*; as='" + kNobody + "'; ";
  expect_cause(as_nobody + "chmod 711 app; record -- ./app 10", "not read");
  expect_cause(as_nobody + "chmod 4755 app; record -- ./app 10", "is set-uid");
  EXPECT_THAT(shell(as_nobody + "chmod 4755 app; record -- env ./app 40").err,
              HasSubstr("app was not sampled"));
  if (shell("chmod 755 app; setcap cap_net_bind_service+ep app && ./app 1").status != 0) return;
  expect_cause(as_nobody + "setcap cap_net_bind_service+ep app; record -- ./app 10",
               "capabilities");
}

TEST(EmptyCauses, FollowFromWhereTheTimeWent) {
  const auto cause = [](Source source, uint64_t user_ms, uint64_t kernel_ms, uint64_t lost = 0) {
    const memprof::Run run = {.events = {{.source = source, .lost = {lost}}}};
    return record::find_empty_cause(
        {}, "", run, {{user_ms * kMillisecondNs, kernel_ms * kMillisecondNs}, true, 1});
  };
  EXPECT_EQ(cause(Source::kSignal, 0, 0), EmptyCause::kTooShort);
  EXPECT_EQ(cause(Source::kSignal, 20, 900), EmptyCause::kInKernel);
  EXPECT_EQ(cause(Source::kSignal, 500, 10), EmptyCause::kNoAgent);
  EXPECT_EQ(cause(Source::kTimer, 500, 10), EmptyCause::kHidden);
  EXPECT_EQ(cause(Source::kPebs, 500, 10), EmptyCause::kNoSuchEvent);
  EXPECT_EQ(cause(Source::kPebs, 500, 10, 7), EmptyCause::kLost);
}

}  // namespace
}  // namespace memprof::test
