#include <fstream>
#include <map>
#include <sstream>

#include "hardware/rig.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Planning = Rig;

/// The events in a dump of `perf mem record -vv`, in the form of Rig::opened, with the
/// corrections that perf needs.
std::vector<std::string> perfs_events(const std::string& tree) {
  std::vector<std::string> events;
  std::map<std::string, uint64_t> attr;
  std::map<int, uint64_t> config_of_fd;
  std::ifstream dump(shared_path("sysfs/" + tree + ".perf-6.12.txt"));
  for (std::string line; std::getline(dump, line);) {
    std::istringstream stream(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (line == "perf_event_attr:") attr.clear();
    if (line.starts_with("  { bp_addr")) attr["config1"] = std::stoul(words[4], nullptr, 0);
    if (line.starts_with("  ")) attr[words[0]] = std::strtoul(words[1].c_str(), nullptr, 0);
    if (!line.starts_with("sys_perf_event_open") || attr["type"] < PERF_TYPE_RAW) continue;
    const uint64_t config = config_of_fd[std::stoi(words.back())] = attr["config"];
    if (config == 0x8203) continue;
    // perf ORs the alias's 3 into the threshold, starts at level 3, and lets IBS count cycles.
    const int group_fd = std::stoi(words[6]);
    events.push_back(fmt::format(
        "{}/{:x}/{}/{}{}@{}", attr["type"], tree.starts_with("zen") ? 0x80000 : config,
        attr["config1"] == 31 ? 30 : attr["config1"], std::min<uint64_t>(attr["precise_ip"], 2),
        group_fd < 0 ? "" : fmt::format("<{:x}", config_of_fd[group_fd]), words[4]));
  }
  return events;
}

TEST_F(Planning, OpensWhatPerfOpensOnEveryCpu) {
  SKIP_WITHOUT_SHARED();
  for (const std::string tree : kTrees) {
    use_tree(tree);
    open();
    EXPECT_EQ(sampler->source(), tree.starts_with("zen") ? Source::kIbs : Source::kPebs) << tree;
    EXPECT_THAT(opened(), testing::UnorderedElementsAreArray(perfs_events(tree))) << tree;
  }
}

TEST_F(Planning, EveryIntelCpuWorksOnOldKernelsAndWithoutPrivilege) {
  SKIP_WITHOUT_SHARED();
  machine.paranoid = 2;
  for (const std::string tree : kTrees) {
    if (tree.starts_with("zen")) continue;
    for (const int version : {504, 515, 601, 612}) {
      SCOPED_TRACE(tree + " " + std::to_string(version));
      use_tree(tree);
      machine.version = version;
      open({.callers = true});
      kernel->happen(access(kRamLoad, 200, 1));
      EXPECT_EQ(drain().at(0).sample.latency, 200U);
      EXPECT_THAT(run.notes, Contains(HasSubstr("sysctl kernel.perf_event_paranoid=1")).Times(1));
      EXPECT_THAT(run.notes, Contains(HasSubstr("Linux 5.12")).Times(version < 512 ? 1 : 0));
      EXPECT_THAT(run.notes, Contains(HasSubstr("level 1")).Times(0));
    }
  }
}

TEST_F(Planning, GivesUpNothingThatIsAccepted) {
  open();
  drain();
  EXPECT_THAT(opened(),
              ElementsAre("4/1cd/30/2@0", "4/1cd/30/2@1", "4/82d0/0/2@0", "4/82d0/0/2@1"));
  EXPECT_THAT(run.notes, IsEmpty());
  EXPECT_EQ(run.events[0].latency_threshold, 30U);
  EXPECT_TRUE(run.events[0].has_kernel);
  EXPECT_THAT(sampler->describe(),
              AllOf(HasSubstr("cpu/mem-loads,ldlat=30/"), HasSubstr("0x82d0")));
}

TEST_F(Planning, HonoursTheOperationThresholdAndCpus) {
  open({.operation = Operation::kLoad, .latency_threshold = 64}, {{kPid}, {1}, true});
  EXPECT_THAT(opened(), ElementsAre("4/1cd/64/2@1"));
  open({.operation = Operation::kStore}, {{kPid}, {0}, true});
  EXPECT_THAT(opened(), ElementsAre("4/82d0/0/2@0"));
  EXPECT_THAT(refusal<UsageError>({.latency_threshold = 2}), HasSubstr("3 to 65535"));
  EXPECT_THAT(refusal<UsageError>({.latency_threshold = 65536}), HasSubstr("3 to 65535"));
  EXPECT_THAT(refusal<UsageError>({.operation = Operation::kStore, .latency_threshold = 30}),
              HasSubstr("applies to loads"));
  EXPECT_THAT(refusal<UsageError>({}, {{kPid}, {7}}), HasSubstr("CPU 7 is not online"));
}

TEST_F(Planning, TakesPerfsSpellingsAndLibpfmsNames) {
  ::setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
  const auto events = [&](const std::string& text) {
    open({.events = {text}}, {{kPid}, {0}, true});
    return opened();
  };
  EXPECT_THAT(events("cpu/ldlat=64,mem-loads/P"), ElementsAre("4/1cd/64/2@0"));
  EXPECT_THAT(events("cpu/event=0xd0, umask=0x81/upp,mem-stores:p"),
              ElementsAre("4/81d0/0/2@0", "4/82d0/0/1@0"));
  EXPECT_THAT(events("r20d1:ppp"), ElementsAre("4/20d1/0/3@0"));
#ifdef __x86_64__
  EXPECT_THAT(events("skl::MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=40"), ElementsAre("4/1cd/40/2@0"));
  EXPECT_THAT(events("spr::MEM_TRANS_RETIRED.STORE_SAMPLE:pp"), ElementsAre("4/2cd/0/2@0"));
#endif
  for (const auto& [text, message] :
       {std::pair("cpu/mem-loads", "closing slash"), std::pair("gpu/x/", "no PMU 'gpu'"),
        std::pair("cpu/lat=3/", "its terms are event, ldlat, umask"),
        std::pair("cpu/umask=256/", "at most 255"), std::pair("cpu/umask=x/", "needs a number"),
        std::pair("cpu/mem-loads,ldlat=1/", "3 to 65535"),
        std::pair("cpu/mem-loads/S", "modifiers"), std::pair("{a,b}", "no groups"),
        std::pair("NO_SUCH_EVENT", "cpu/mem-loads/")}) {
    EXPECT_THAT(refusal<UsageError>({.events = {text}}), HasSubstr(message));
  }
}

TEST_F(Planning, AFixedPeriodWithoutTheAgentKeepsLargePebs) {
  open({.period = 10'007, .with_agent = false});
  EXPECT_TRUE(kernel->allows_large_pebs());
  EXPECT_FALSE(sampler->monotonic());
  open({.period = 10'007});
  EXPECT_FALSE(kernel->allows_large_pebs());
  EXPECT_TRUE(sampler->monotonic());
}

TEST_F(Planning, KeepsUnderTheKernelsRateLimit) {
  machine.max_sample_rate = 1000;
  open();
  EXPECT_EQ(sampler->source(), Source::kPebs);
  EXPECT_THAT(refusal({.frequency_hz = 2000}), HasSubstr("perf_event_max_sample_rate=2000"));
}

TEST_F(Planning, ShrinksOnlyDefaultRingsToTheLockedMemoryLimit) {
  machine.paranoid = 1;
  machine.locked_bytes = 2 * (516 << 10);
  open();
  EXPECT_THAT(kernel->ring_pages(), Each(testing::Ge((128 << 10) / ::getpagesize())));
  EXPECT_THAT(refusal({.ring_pages = 1024}),
              AllOf(HasSubstr("smaller -m"), HasSubstr("ulimit -l")));
}

TEST_F(Planning, ARefusalNamesItsRemedy) {
  machine.paranoid = 3;
  EXPECT_THAT(refusal<perf::Refused>({}), HasSubstr("sudo sysctl kernel.perf_event_paranoid=2"));
  machine.paranoid = 2;
  EXPECT_THAT(refusal({}, {}), HasSubstr("paranoid=0"));
  EXPECT_THAT(refusal({.phys_addresses = true}), HasSubstr("paranoid=1"));
  EXPECT_THAT(refusal({}, {{machine.foreign_pid}}), HasSubstr("as its owner"));
  machine.max_descriptors = 5;
  EXPECT_THAT(refusal({}), HasSubstr("ulimit -n"));
  machine.filtered = EPERM;
  EXPECT_THAT(refusal<perf::Refused>({}), HasSubstr("--source signal"));
}

TEST_F(Planning, FallsBackToTheTimerOnlyIfNothingAsksForHardware) {
  machine.guest = FakeMachine::Guest::kNoThreshold;
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(sampler->reason(), HasSubstr("virtual machine"));
  for (const perf::Request& request :
       {perf::Request{Source::kPebs}, perf::Request{.latency_threshold = 30},
        perf::Request{.period = 1000}, perf::Request{.skid = true}}) {
    EXPECT_THAT(refusal(request), HasSubstr("--source timer"));
  }
  EXPECT_THAT(refusal({Source::kIbs}), HasSubstr("--source pebs"));
  folder.write("sys/bus/event_source/devices/cpu/caps/max_precise", "0");
  EXPECT_THAT(refusal({Source::kPebs}), HasSubstr("no PEBS"));
}

TEST_F(Planning, IbsHasItsOwnRanges) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  EXPECT_THAT(refusal<UsageError>({.latency_threshold = 200}), HasSubstr("Zen 5"));
  EXPECT_THAT(refusal({Source::kPebs}), HasSubstr("--source ibs"));
  use_tree("zen5");
  EXPECT_THAT(refusal<UsageError>({.latency_threshold = 30}), HasSubstr("128 to 2048"));
  open({.period = 65536, .events = {"ibs_op/swfilt=1,ldlat=128/u"}});
  EXPECT_THAT(opened(), ElementsAre("11/80000/128/0@0", "11/80000/128/0@1"));
  drain();
  EXPECT_EQ(run.events[0].latency_threshold, 128U);
  EXPECT_THAT(run.notes, ElementsAre(HasSubstr("no stores")));
}

TEST_F(Planning, IbsNeedsRightsUnlessTheKernelFilters) {
  SKIP_WITHOUT_SHARED();
  machine.paranoid = 2;
  use_tree("zen5");
  open();
  EXPECT_EQ(sampler->source(), Source::kIbs);
  use_tree("zen4");
  open();
  EXPECT_EQ(sampler->source(), Source::kTimer);
  EXPECT_THAT(refusal({Source::kIbs}), HasSubstr("paranoid=1"));
  machine.version = 601;
  EXPECT_THAT(refusal({Source::kIbs}), HasSubstr("paranoid=0"));
}

}  // namespace
}  // namespace memprof::test
