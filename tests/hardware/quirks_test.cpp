// What particular CPUs and kernels do otherwise than one would expect.

#include "hardware/rig.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using Quirks = Rig;

TEST_F(Quirks, IbsPeriodsCountOperations) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  const auto period = [&](const perf::Request& request) {
    open(request);
    kernel->happen(access(kRamLoad, 200));
    return drain().at(0).sample.period;
  };
  EXPECT_EQ(period({}), 1000U);
  EXPECT_EQ(period({.events = {"ibs_op/l3missonly=1/"}}), 1000U);
  EXPECT_EQ(period({.events = {"ibs_op/cnt_ctl=0/"}}), 200'000U);
  EXPECT_EQ(period({.period = 100'003}), 100'000U);
}

TEST_F(Quirks, SmallCoresStoresAreStores) {
  SKIP_WITHOUT_SHARED();
  use_tree("alderlake");
  open();
  kernel->happen(access(kL1Store, 10, 1));
  EXPECT_EQ(DataSource(drain().at(0).sample.data_src).operation_label(), "STORE");
}

TEST_F(Quirks, SmallPeriodsAreTheTrueOnes) {
  SKIP_WITHOUT_SHARED();
  use_tree("sierraforest");
  Sample load = access(kRamLoad);
  load.period = 128;
  for (const perf::Request& request : {perf::Request(), {.events = {"mem-loads:ppp"}}}) {
    open(request);
    kernel->happen(load);
    EXPECT_EQ(drain().at(0).sample.period, 128U);
  }
}

TEST_F(Quirks, ASourceWithoutAddressesIsNotTrusted) {
  SKIP_WITHOUT_SHARED();
  machine.guest = FakeMachine::Guest::kNoAddresses;
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(sampler->reason(), HasSubstr("PEBS gives no data addresses"));
  use_tree("zen3");
  machine.version = 515;
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(refusal({Source::kIbs}), AllOf(HasSubstr("Linux 6.1"), HasSubstr("--source timer")));
}

TEST_F(Quirks, ASilentPmuIsToldOf) {
  machine.silent_pmu = true;
  open();
  drain();
  EXPECT_THAT(run.notes, Contains(HasSubstr("no sample in a trial")));
}

TEST_F(Quirks, ACacheOfTheSameNodeIsLocalOnEveryKernel) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  for (const int version : {601, 612}) {
    machine.version = version;
    open();
    kernel->happen(access(kNearCacheHitm));
    const DataSource source(drain().at(0).sample.data_src);
    EXPECT_TRUE(source.knows_level() && !source.remote()) << version;
  }
}

TEST_F(Quirks, LionCovesMissThatFindsAModifiedLineIsAHitm) {
  const DataSource source(PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L3) |
                          PERF_MEM_S(LVLNUM, L3) | PERF_MEM_S(SNOOP, HITM));
  EXPECT_TRUE(source.local_hitm());
  EXPECT_FALSE(source.remote_hitm());
}

TEST_F(Quirks, EveryZenNeedsNoRightsWhereTheKernelFilters) {
  SKIP_WITHOUT_SHARED();
  machine = {.sysfs = folder / "zen3", .version = 614, .paranoid = 2};
  for (const auto& [path, text] : {std::pair("type", "11"), {"format/cnt_ctl", "config:19"}}) {
    folder.write(std::string("zen3/bus/event_source/devices/ibs_op/") + path, text);
  }
  folder.write("zen3/devices/system/cpu/online", "0-1");
  EXPECT_THAT(refusal({Source::kIbs}), HasSubstr("before Linux 6.14"));
  folder.write("zen3/bus/event_source/devices/ibs_op/format/swfilt", "config2:0");
  open();
  EXPECT_EQ(sampler->source(), Source::kIbs);
}

TEST_F(Quirks, ACpuMayGoOffline) {
  open({.ring_pages = 1}, {{kPid}, {1}, true});
  for (int i = 0; i < 1000; ++i) kernel->happen(access(kRamLoad, 200, 1));
  folder.write("sys/devices/system/cpu/online", "0\n");
  const size_t kept = drain().size();
  EXPECT_EQ(kept + run.events[0].lost.ring, 1000U);
}

TEST_F(Quirks, TooFewDescriptorsCostTheHardwareFirst) {
  machine.max_descriptors = 10;
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(refusal({Source::kPebs}),
              AllOf(HasSubstr("take 12"), HasSubstr("sudo prlimit"), Not(HasSubstr("-C"))));
}

TEST_F(Quirks, SaysWhenNoLockedMemoryIsLeftForBreakpoints) {
#ifndef __x86_64__
  GTEST_SKIP() << "its limits are worked out for the rings of x86-64";
#endif
  machine.paranoid = 2;
  const auto notes = [&](uint64_t locked_bytes) {
    machine.locked_bytes = locked_bytes;
    open({Source::kTimer});
    drain();
    return run.notes;
  };
  const auto told = Contains(AllOf(HasSubstr("breakpoints"), HasSubstr("ulimit -l")));
  EXPECT_THAT(notes(4 * (260 << 10)), told);
  EXPECT_THAT(notes(2 * (516 << 10)), Not(told));
}

}  // namespace
}  // namespace memprof::test
