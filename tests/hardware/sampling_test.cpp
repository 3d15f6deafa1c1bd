#include "hardware/rig.h"
#include "perf/live/ring.h"

namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Sampling = Rig;

TEST_F(Sampling, RecordsThatWrapArriveWhole) {
  open({.operation = Operation::kLoad, .ring_pages = 1});
  for (uint64_t i = 0; i < 2000; ++i) {
    Sample load = access(kRamLoad, 100 + i, i % 2);
    kernel->happen(load);
    load.flags = kHasAddress | kExactIp;
    load.ins_latency = 0;
    ASSERT_EQ(drain().at(0).sample, load);
  }
  EXPECT_EQ(run.events[0].lost, Losses());
}

TEST_F(Sampling, CountsEachKindOfLossApartAndForItsEvent) {
  open({.ring_pages = 1});
  kernel->report_loss(PERF_RECORD_LOST_SAMPLES, 7, 0);
  kernel->report_loss(PERF_RECORD_THROTTLE, 1, 1);
  size_t kept = 0;
  // The first round's drops are reported by a record, the second's by none.
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 2000; ++i) kernel->happen(access(kRamLoad));
    for (int i = 0; i < 5; ++i) kernel->happen(access(kL1Store));
    kept += drain().size();
  }
  EXPECT_EQ(run.events[0].lost, (Losses{4000 - kept, 7, 1}));
  EXPECT_EQ(run.events[1].lost, (Losses{10, 7, 1}));
  EXPECT_EQ(run.lost_side_band, 0U);
}

TEST_F(Sampling, DoesNotBlameARingThatHadRoom) {
  open({}, {{kPid}, {0}, true});
  kernel->happen(access(kRamLoad));
  kernel->drop_silently(9);
  drain();
  EXPECT_EQ(run.events[0].lost, (Losses{.hardware = 9}));
}

TEST_F(Sampling, TellsLostMappingsFromLostSamplesOnAnyKernel) {
  for (const int version : {515, 612}) {
    machine.version = version;
    open({.ring_pages = 1});
    const Mapping mapping = {1, kPid, 0x1000, 0x2000, 0, 0, false, {"//anon"}};
    std::vector<Observation> seen;
    for (const int count : {30'000, 1}) {
      for (int i = 0; i < count; ++i) kernel->happen(mapping);
      for (int i = 0; i < count; ++i) kernel->happen(access(kRamLoad));
      sampler->drain(seen);
    }
    drain();
    const auto count = [&](size_t kind) {
      return static_cast<uint64_t>(std::ranges::count(seen, kind, &Observation::index));
    };
    EXPECT_EQ(run.events[0].lost.ring, 30'001 - count(0));
    EXPECT_EQ(run.lost_side_band, 30'001 - count(1));
    EXPECT_GT(run.lost_side_band, 0U);
  }
}

TEST_F(Sampling, SkidIsWhereTheChainStarts) {
  Sample load = access(kRamLoad);
  load.skid_ip = load.ip + 24;
  const std::vector<uint64_t> callers = {0x402000, 0x403000};
  open({.skid = true});
  kernel->happen(load, callers);
  RawSample raw = drain().at(0);
  EXPECT_EQ(raw.sample.ip, load.ip);
  EXPECT_EQ(raw.sample.skid_ip, load.skid_ip);
  EXPECT_THAT(raw.callers, IsEmpty());
  EXPECT_TRUE(run.events[0].has_skid && !run.events[0].has_callers);

  open({.callers = true});
  load.skid_ip = 0xffffffff81000000;
  kernel->happen(load, callers);
  raw = drain().at(0);
  EXPECT_EQ(raw.sample.skid_ip, load.skid_ip);
  EXPECT_EQ(raw.callers, callers);
}

TEST_F(Sampling, OnlyPreciseLevelsFromTwoHaveExactIps) {
  open({.events = {"mem-loads:p"}});
  kernel->happen(access(kRamLoad));
  EXPECT_EQ(drain().at(0).sample.flags, kHasAddress);
}

TEST_F(Sampling, NoticesAGuestWithoutAddresses) {
  machine.guest = FakeMachine::Guest::kNoAddresses;
  open({.events = {"mem-loads"}});
  kernel->happen(access(kRamLoad));
  EXPECT_EQ(drain().at(0).sample.flags & kHasAddress, 0U);
  EXPECT_FALSE(run.events[0].has_addresses);
  EXPECT_THAT(run.notes, ElementsAre(HasSubstr("--source timer")));
}

TEST_F(Sampling, ADelayedTargetIsTrackedBeforeItIsSampled) {
  open({}, {.threads = {kPid}, .held = true, .delayed = true});
  kernel->happen(access(kRamLoad));
  std::vector<Observation> seen;
  sampler->drain(seen);
  EXPECT_EQ(std::get<TaskEvent>(seen.at(0)).name, "app");
  EXPECT_THAT(seen, SizeIs(1));
  sampler->start();
  kernel->happen(access(kRamLoad));
  sampler->stop();
  kernel->happen(access(kRamLoad));
  EXPECT_THAT(drain(), SizeIs(1));
}

TEST_F(Sampling, SkipsThreadsThatVanishWhileAttaching) {
  kernel.emplace(machine);
  kernel->vanish(kPid - 1);
  sampler.emplace(*kernel, perf::Request(), perf::Target{{kPid - 1, kPid, kPid + 1}});
  sampler->start();
  Sample load = access(kRamLoad);
  load.tid = kPid + 1;
  kernel->happen(load);
  EXPECT_THAT(drain(), SizeIs(1));
  EXPECT_THAT(
      error_of([&] { sampler.emplace(*kernel, perf::Request(), perf::Target{{kPid - 1}}); }),
      HasSubstr("has exited"));
}

TEST_F(Sampling, StoresAreStoresWhereTheKernelDoesNotSay) {
  SKIP_WITHOUT_SHARED();
  use_tree("haswell");
  open();
  kernel->happen(access(kL1Store));
  EXPECT_EQ(DataSource(drain().at(0).sample.data_src).operation_label(), "STORE");
  EXPECT_EQ(cost_unit(run.events[1]), "events");
  open({.events = {"cpu/event=0xc2,umask=1/pp"}});
  kernel->happen(access(kL1Store));
  EXPECT_EQ(DataSource(drain().at(0).sample.data_src).operation_label(), "N/A");
}

TEST_F(Sampling, IbsMarksWhatTouchesNoMemoryAndFiltersByOperation) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  Sample idle = access(DataSource::kNothingKnown, 0);
  idle.addr = 0;
  for (const auto operation : {std::optional<Operation>(), std::optional(Operation::kStore)}) {
    open({.operation = operation});
    for (const Sample& sample : {idle, access(kRamLoad), access(kL1Store)}) kernel->happen(sample);
    const auto samples = drain();
    ASSERT_THAT(samples, SizeIs(operation ? 1 : 3));
    EXPECT_EQ(samples[0].sample.flags, kExactIp | (operation ? kHasAddress : kNoAccess));
  }
}

TEST_F(Sampling, IbsOnWholeCpusKeepsOnlyTheProgramAndItsOffspring) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen3");
  machine.version = 601;
  const Sample before_exec = access(kRamLoad);
  open();
  kernel->happen(before_exec);
  kernel->happen(TaskEvent{TaskEvent::Kind::kFork, monotonic_ns(), 501, 501, kPid, kPid}, 1);
  for (const uint64_t tid : {500, 501, 777}) {
    Sample load = access(kRamLoad);
    load.pid = load.tid = tid;
    kernel->happen(load);
  }
  std::vector<uint64_t> tids;
  for (const RawSample& raw : drain()) tids.push_back(raw.sample.tid);
  EXPECT_THAT(tids, ElementsAre(500, 501));
  EXPECT_THAT(run.notes, Contains(HasSubstr("whole CPUs")));
}

TEST_F(Sampling, TheFakeRefusesWhatLinuxRefuses) {
  SKIP_WITHOUT_SHARED();
  const auto error = [&](const char* tree, const perf_event_attr& attr, int cpu = 0) {
    use_tree(tree);
    FakeKernel fake(machine);
    return perf::EventFd(fake, attr, kPid, cpu).error();
  };
  perf_event_attr load = {.type = 4, .size = sizeof load, .config = 0x1cd};
  load.sample_period = 1000;
  load.sample_type = PERF_SAMPLE_DATA_SRC;
  load.precise_ip = 3;
  EXPECT_EQ(error("skylake", load), 0);
  EXPECT_EQ(error("sandybridge", load), EOPNOTSUPP);
  EXPECT_EQ(error("sapphirerapids", load), ENODATA);
  EXPECT_EQ(error("graniterapids", load), EINVAL);
  EXPECT_EQ(error("meteorlake", load, 1), ENOENT);
  perf_event_attr ibs = {.type = 11, .size = sizeof ibs};
  ibs.sample_period = 1000;
  EXPECT_EQ(error("zen4", ibs), 0);
  ibs.exclude_guest = 1;
  EXPECT_EQ(error("zen4", ibs), EINVAL);
}

}  // namespace
}  // namespace memprof::test
