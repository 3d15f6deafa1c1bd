// Recording with Arm SPE, against the fake kernel.

#include <filesystem>

#include "hardware/memory_sink.h"
#include "hardware/recorder_rig.h"
#include "record/diagnosis.h"
#include "record/sources/perf_source.h"
#include "record/stream/stream.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Fate = FakeKernel::Fate;

class Spe : public Recorder {
 protected:
  Spe() {
    std::filesystem::remove_all(folder / "sys/bus");
    add_pmu("arm_spe_0", 10, "0-1", 1024);
    for (const char* cpu : {"cpu0", "cpu1"}) set_core(cpu, "0x00000000414fd0c1");
  }

  void add_pmu(const std::string& name, int type, const std::string& cpus, int least) {
    for (const auto& [path, text] : std::initializer_list<std::pair<std::string, std::string>>{
             {"type", std::to_string(type)},
             {"cpumask", cpus},
             {"caps/min_interval", std::to_string(least)},
             {"caps/count_size", "12"},
             {"format/ts_enable", "config:0"},
             {"format/pa_enable", "config:1"},
             {"format/pct_enable", "config:2"},
             {"format/jitter", "config:16"},
             {"format/load_filter", "config:33"},
             {"format/store_filter", "config:34"},
             {"format/event_filter", "config1:0-63"},
             {"format/min_latency", "config2:0-11"}}) {
      folder.write(fmt::format("sys/bus/event_source/devices/{}/{}", name, path), text + "\n");
    }
  }

  void set_core(const std::string& cpu, const std::string& midr) {
    folder.write("sys/devices/system/cpu/" + cpu + "/regs/identification/midr_el1", midr + "\n");
  }

  void begin(const perf::Request& request = {}, const perf::Target& target = {{kPid}, {}, true}) {
    open(request, target);
    sampler->start();
  }

  std::vector<Sample> finish() {
    sampler->stop();
    std::vector<Sample> samples;
    for (const RawSample& raw : drain()) samples.push_back(raw.sample);
    return samples;
  }

  perf_event_attr spe_attr() const {
    for (const FakeOpen& one : kernel->open_events()) {
      if (one.attr.type == 10) return one.attr;
    }
    return {};
  }

  void issue_by(uint32_t pid, uint32_t tid, uint32_t cpu) {
    Sample sample = access(kRamLoad, 200, cpu);
    sample.pid = pid;
    sample.tid = sample.addr = tid;
    kernel->happen(sample);
  }
};

TEST_F(Spe, IsTheDefaultAndHasTheTimerBesideIt) {
  SKIP_WITHOUT_SHARED();
  machine.sysfs = shared_path("arm/sysfs-neoverse-n1");
  open();
  EXPECT_EQ(sampler->source(), Source::kSpe);
  EXPECT_TRUE(sampler->has_timer());
  EXPECT_THAT(opened(), ElementsAre("10/600010001/2/0@0", "10/600010001/2/0@1"));
  EXPECT_THAT(sampler->describe(),
              AllOf(HasSubstr("arm_spe\n"), HasSubstr("65536"), HasSubstr("context_switch")));
  drain();
  EXPECT_THAT(run.notes, IsEmpty());
}

TEST_F(Spe, SamplesHaveTheirFieldsAndTheMonotonicClock) {
  begin({.period = 5000, .phys_addresses = true});
  Sample load = access(kRamLoad, 300, 1);
  load.addr |= uint64_t{0x2a} << 56;
  load.phys_addr = 0x8000'0000;
  kernel->happen(load);
  const uint64_t after_ns = monotonic_ns();
  kernel->issue(access(kRamLoad), Fate::kCancelled);
  kernel->happen(access(DataSource::kNothingKnown));
  const std::vector<Sample> samples = finish();
  ASSERT_EQ(samples.size(), 1U);
  const Sample& sample = samples[0];
  EXPECT_THAT((std::array{sample.pid, sample.tid, sample.cpu, sample.ip, sample.addr,
                          sample.latency, sample.period, sample.phys_addr}),
              ElementsAre(kPid, kPid, 1, 0x401000, 0x600000, 300, 4864, 0x8000'0000));
  EXPECT_EQ(DataSource(sample.data_src).level_label(), "RAM hit");
  // The counter ticks every 40 ns, and is read with a little delay.
  EXPECT_GT(sample.time_ns + 2000, load.time_ns);
  EXPECT_LT(sample.time_ns, after_ns + 2000);
  EXPECT_THAT(run.notes, ElementsAre(HasSubstr("period is 4864")));
  EXPECT_EQ(run.losses(), Losses());
}

TEST_F(Spe, ThreadsAreKnownWithAnyRightsAndInAContainer) {
  for (const auto& [paranoid, offset] : {std::pair(2, 0U), {1, 0U}, {1, 70'000U}}) {
    machine.paranoid = paranoid;
    machine.outer_tid_offset = offset;
    begin();
    kernel->happen(TaskEvent{TaskEvent::Kind::kFork, monotonic_ns(), kPid, 501, kPid, kPid});
    kernel->happen(TaskEvent{TaskEvent::Kind::kFork, monotonic_ns(), 502, 502, kPid, kPid});
    // 503 is a stranger.
    for (uint32_t i = 0; i < 120; ++i) {
      const uint32_t tid = kPid + i / 3 % 4;
      issue_by(tid == 501 ? kPid : tid, tid, i % 2);
    }
    const std::vector<Sample> samples = finish();
    EXPECT_EQ(samples.size(), 90U);
    for (const Sample& sample : samples) {
      EXPECT_EQ(sample.tid, sample.addr);
      EXPECT_EQ(sample.pid, sample.addr == 502 ? 502U : kPid);
    }
    EXPECT_EQ(run.events[0].has_kernel, paranoid == 1);
    EXPECT_THAT(run.notes, Contains(HasSubstr("kernel code is not sampled")).Times(paranoid - 1));
  }
}

TEST_F(Spe, AttachedThreadsAndWholeCpusShareTheRings) {
  machine.paranoid = 0;
  machine.outer_tid_offset = 70'000;
  for (const perf::Target& target : {perf::Target{{kPid, 501}}, perf::Target{}}) {
    open({}, target);
    issue_by(kPid, kPid, 0);
    sampler->start();
    for (const uint32_t tid : {500, 501, 777, 501}) issue_by(tid == 777 ? tid : kPid, tid, 0);
    const std::vector<Sample> samples = finish();
    EXPECT_EQ(samples.size(), target.threads.empty() ? 4U : 3U);
    for (const Sample& sample : samples) EXPECT_EQ(sample.tid, sample.addr);
  }
}

TEST_F(Spe, FiltersHoldWhetherOrNotTheCoreHasThem) {
  for (const bool in_hardware : {true, false}) {
    machine.spe_filters = in_hardware;
    begin({.operation = Operation::kLoad, .latency_threshold = 50});
    EXPECT_EQ(spe_attr().config2, in_hardware ? 50U : 0U);
    for (const uint64_t latency : {49, 50}) {
      for (const uint64_t source : {kRamLoad, kL1Store}) kernel->happen(access(source, latency));
    }
    kernel->issue(access(kRamLoad), Fate::kCancelled);
    EXPECT_THAT(finish(), ElementsAre(testing::Field(&Sample::latency, 50)));
    EXPECT_EQ(run.events[0].latency_threshold, 50U);
    EXPECT_THAT(run.notes, Contains(HasSubstr("lacks a filter")).Times(in_hardware ? 0 : 1));
  }
}

TEST_F(Spe, TakesTheTermsOfAnEventButKeepsItsClock) {
  open({.events = {"arm_spe_0/load_filter=1,pct_enable=1,event_filter=8,period=2048/u"}});
  EXPECT_THAT(opened(), Each(HasSubstr("10/200000001/8/")));
  EXPECT_EQ(spe_attr().sample_period, 2048U);
  EXPECT_TRUE(spe_attr().exclude_kernel);
  open({.frequency_hz = 1000});
  EXPECT_EQ(spe_attr().sample_period, 999'936U);
}

TEST_F(Spe, EachKindOfCoreHasItsPmuAndItsCodes) {
  add_pmu("arm_spe_0", 10, "0", 1024);
  add_pmu("arm_spe_1", 11, "1", 2048);
  set_core("cpu1", "0x00000000510f0010");
  begin({.period = 1024});
  EXPECT_THAT(opened(), ElementsAre("10/600010001/2/0@0", "11/600010001/2/0@1"));
  for (const uint64_t cpu : {0, 1}) kernel->happen(access(kRamLoad, 200, cpu));
  std::vector<std::string> levels;
  for (const Sample& sample : finish()) levels.push_back(DataSource(sample.data_src).level_label());
  EXPECT_THAT(levels, ElementsAre("RAM hit", "L3 miss"));
  EXPECT_THAT(run.notes, ElementsAre(HasSubstr("period is 2048"), HasSubstr("are not known")));
}

TEST_F(Spe, AFullRingIsAGapAfterWhichSamplingGoesOn) {
  const size_t room = 2 * perf::page_bytes() / 64;
  // The kernel says so only if the ring fills while the hardware runs.
  for (const bool is_told : {false, true}) {
    begin({.ring_pages = 2}, {{kPid}});
    if (is_told) {
      kernel->happen(access(kRamLoad));
      sampler->stop();
      sampler->start();
    }
    size_t samples = 0;
    for (int round = 0; round < 3; ++round) {
      for (size_t i = 0; i < 2 * room; ++i) kernel->happen(access(kRamLoad));
      samples += drain().size();
    }
    samples += finish().size();
    EXPECT_EQ(samples, 3 * room);
    EXPECT_EQ(run.losses(), Losses{.gaps = 3});
    EXPECT_THAT(run.notes, Contains(HasSubstr("gaps last up to")).Times(is_told ? 1 : 0));
  }
}

TEST_F(Spe, BrokenRecordsAndCollisionsAreCounted) {
  begin();
  kernel->happen(access(kL1Store));
  kernel->issue(access(kRamLoad), Fate::kCollides);
  kernel->issue(access(kRamLoad), Fate::kBrokenOff);
  EXPECT_EQ(drain().size(), 1U);
  kernel->happen(access(kL1Store, 7));
  EXPECT_THAT(finish(), ElementsAre(testing::Field(&Sample::latency, 7)));
  EXPECT_EQ(run.losses(), (Losses{.ring = 1, .gaps = 1, .collisions = 1}));
}

TEST_F(Spe, TheRingsShrinkToTheLockedMemory) {
  machine.paranoid = 2;
  machine.locked_bytes = 64 * perf::page_bytes();
  begin();
  kernel->happen(access(kRamLoad));
  EXPECT_EQ(finish().size(), 1U);
  EXPECT_THAT(refusal({.ring_pages = 32}), HasSubstr("locked-memory limit"));
}

TEST_F(Spe, RefusalsNameTheirRemedy) {
  EXPECT_THAT(refusal({Source::kPebs}), HasSubstr("use --source spe"));
  EXPECT_THAT(refusal<UsageError>({.skid = true}), HasSubstr("drop --skid"));
  EXPECT_THAT(refusal<UsageError>({.latency_threshold = 4096}), HasSubstr("0 to 4095"));
  EXPECT_THAT(refusal<UsageError>({.events = {"arm_spe_0//,arm_spe_0//"}}), HasSubstr("one event"));
  EXPECT_THAT(refusal<UsageError>({.events = {"mem-loads"}}), HasSubstr("arm_spe_0/"));
  machine.paranoid = 2;
  EXPECT_THAT(refusal({.phys_addresses = true}),
              AllOf(HasSubstr("--phys-data"), HasSubstr("paranoid=1")));
  add_pmu("arm_spe_0", 10, "0", 1024);
  EXPECT_THAT(refusal({Source::kSpe}, {{kPid}, {1}}), HasSubstr("change -C"));
  std::filesystem::remove_all(folder / "sys/bus");
  EXPECT_THAT(refusal({Source::kSpe}), HasSubstr("modprobe arm_spe_pmu"));
  const TempDir other;
  machine.sysfs = write_skylake_sysfs(other);
  EXPECT_THAT(refusal({Source::kSpe}), HasSubstr("only Arm"));
}

TEST_F(Spe, TheTimerStandsInIfItIsTakenOrFailsItsTrial) {
  open({Source::kSpe}, {});
  EXPECT_THAT(perf::Sampler(*kernel, {}, {{kPid}}).reason(), HasSubstr("busy"));
  machine.spe_ticks_ahead = 1 << 28;
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(sampler->reason(), HasSubstr("timestamps"));
  machine.spe_ticks_ahead = 0;
  machine.guest = FakeMachine::Guest::kNoAddresses;
  EXPECT_THAT(refusal({Source::kSpe}), HasSubstr("no data addresses"));
  machine.silent_pmu = true;
  open();
  drain();
  EXPECT_THAT(run.notes, ElementsAre(HasSubstr("SPE took no sample in a trial")));
}

TEST_F(Spe, DoctorKnowsIt) {
  const auto findings = record::diagnose_sources(kernel.emplace(machine));
  EXPECT_EQ(std::ranges::find_if(findings, &record::Diagnosis::works)->subject, "spe");
}

// The hardware keeps each sample until its block has made way for another at the same address.
TEST_F(Spe, LatePacketsAreNamedByTheHeapOfTheirOwnMoment) {
  record::PerfSource source(kernel.emplace(machine), {.operation = Operation::kLoad}, {{kPid}});
  memprof::Run described;
  source.describe(described);
  MemorySink sink;
  record::Stream stream({}, {}, described, sink);
  record::Delivery delivery;
  const uint64_t first_ns = monotonic_ns();
  const auto deliver = [&] {
    delivery.horizon_ns = source.drain(delivery);
    const uint64_t now_ns = monotonic_ns();
    delivery.heap.clock.push_back({now_ns, now_ns - first_ns});
    stream.take(delivery, now_ns);
  };
  const auto tell = [&](wire::HeapEvent kind, std::vector<uint64_t> words) {
    const uint64_t ticks = monotonic_ns() - first_ns;
    words.insert(words.begin(), ticks << wire::kKindBits | static_cast<uint64_t>(kind));
    delivery.heap.runs.push_back({kPid, kPid, ticks, ticks, std::move(words)});
  };
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  deliver();
  source.start();
  tell(wire::HeapEvent::kOrigin, {1, static_cast<uint64_t>(wire::OriginKind::kHeap), 1, 0x401000});
  for (uint64_t size = 100; size < 130; ++size) {
    tell(wire::HeapEvent::kAllocate, {0x600000, size << wire::kOriginBits | 1});
    pause();
    kernel->happen(access(kRamLoad, size));
    pause();
    tell(wire::HeapEvent::kFree, {0x600000});
    deliver();
  }
  // The stream has not had to wait for the end.
  EXPECT_GT(stream.samples(), 0U);
  source.stop();
  deliver();
  stream.finish();
  ASSERT_EQ(sink.samples.size(), 30U);
  for (const Sample& sample : sink.samples) EXPECT_EQ(sample.block_size, sample.latency);
}

TEST_F(Spe, ARecordingHasATableOfTimeAndOneOfLatencies) {
  record({}, [&](uint32_t pid) {
    use_table(pid, 400);
    for (int i = 0; i < 10; ++i) kernel->interrupt({monotonic_ns(), pid, pid, 0, 0x401000});
  });
  EXPECT_EQ(summary.run.source(), Source::kSpe);
  EXPECT_EQ(summary.run.losses(), Losses());
  const std::vector<ReportTable> tables = report_tables(file, "dso_daddr,op");
  ASSERT_EQ(tables.size(), 2U);
  EXPECT_EQ(tables[0].cost, 10U * 247'007);
  EXPECT_EQ(tables[1].cost, uint64_t{400} * 200 * 65'536);
  EXPECT_EQ(tables[1].share("dso_daddr", "table"), 1);
  EXPECT_EQ(tables[1].share("op", "STORE"), 0.25);
}

}  // namespace
}  // namespace memprof::test
