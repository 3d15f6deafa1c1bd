// Attaching to all of a running service.

#include <unistd.h>

#include <gmock/gmock.h>

#include "record/targets.h"
#include "support/error_of.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

TEST(Service, DescendantsAreTakenOrCounted) {
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  const std::string record = memprof_path() + " record --source timer -p $! --duration 0.5";
  const Outcome outcome = run_shell(workload_path("prefork_server") +
                                        " >log & until [ -s log ]; do sleep 0.05; done; " + record +
                                        " -o alone.data; " + record + " --descendants; kill $!",
                                    folder.path());
  EXPECT_THAT(outcome.err,
              testing::HasSubstr("2 processes that the process had already started are left out"));
  EXPECT_EQ(report_table(folder, "pid").rows.size(), 2);
}

TEST(Service, ACgroupStandsForItsProcessesAndThoseBeneath) {
  const TempDir sysfs;
  sysfs.write("fs/cgroup/app/cgroup.procs", "");
  sysfs.write("fs/cgroup/idle/cgroup.procs", std::to_string(::getpid()) + "\n");
  sysfs.write("fs/cgroup/app/workers/cgroup.procs", std::to_string(::getppid()) + "\n");
  const auto targets = [&](const std::string& name) {
    record::Options options;
    options.cgroups = {name};
    return record::with_all_targets(options, sysfs.path()).pids;
  };
  EXPECT_THAT(targets("/app"), testing::ElementsAre(::getppid()));
  EXPECT_THAT(error_of([&] { targets("idle"); }),
              testing::HasSubstr("has no process that you may sample"));
  EXPECT_THAT(error_of([&] { targets("none"); }), testing::HasSubstr("there is no cgroup none"));
}

}  // namespace
}  // namespace memprof::test
