// The timer's path from ring to sink, on a fake kernel and a clock that the test moves. The code
// that is sampled is real, and lies in this program; it is never run.

#include <unistd.h>

#include "hardware/memory_sink.h"
#include "hardware/rig.h"
#include "record/sources/perf_source.h"
#include "record/stream/stream.h"
#include "system/processes.h"

#ifdef __x86_64__

// Each label is just after its instruction, where a timer's sample of that instruction lands.
asm(R"(
  .pushsection .text
  .type sampled_code, @function
sampled_code:
  .cfi_startproc
  mov 8(%rdi), %rcx
after_plain_load:
  mov %rcx, (%rdi)
after_store:
  xor %rcx, %rax
after_arithmetic:
  mov (%rdi,%rax), %rax
after_indexed_load:
  xor %rcx, %rax
  mov (%rax), %rax
after_blind_load:
  ret
  .cfi_endproc
  .size sampled_code, . - sampled_code
  .popsection
)");
extern "C" const char after_plain_load[], after_store[], after_arithmetic[], after_indexed_load[],
    after_blind_load[];

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

class Timer : public testing::Test {
 protected:
  static constexpr uint64_t kHeap = 0x1000'0000;
  static constexpr uint64_t kOther = kHeap + 0x8000;
  struct State {
    uint64_t rax = 0;
    uint64_t rbx = 0;
    uint64_t rdi = 0;
    uint32_t thread = 0;
  };

  void begin(const record::StreamOptions& options = {}, bool probes = false) {
    kernel.emplace(machine);
    source.emplace(*kernel, perf::Request{Source::kTimer},
                   perf::Target{{static_cast<pid_t>(pid), static_cast<pid_t>(pid + 1)}});
    record::Capabilities capabilities = {.probes = probes};
    source->offer(capabilities);
    memprof::Run run;
    source->describe(run);
    stream.emplace(options, capabilities, run, sink);
    source->start();

    // The first file is the program, and the sampled code stands for a library's.
    kernel->happen(Mapping{0, pid, 0x10'0000, 0x10'1000, 0, 5, false, {"/no/program"}});
    for (Mapping& mapping : system::read_mappings(::getpid(), 0)) {
      if (mapping.start <= ip_of(after_store) && ip_of(after_store) < mapping.end) {
        kernel->happen(code = mapping);
      }
    }
    kernel->happen(Mapping{0, pid, kHeap, kHeap + 0x10000, 0, 3, false, {"[heap]"}});
    // The agent's ticks are nanoseconds here.
    delivery.heap.clock = {{0, 0}, {uint64_t{1} << 50, uint64_t{1} << 50}};
    heap_event(wire::HeapEvent::kOrigin, {1, 0, 1, ip_of(after_store)});
  }

  /// Blocks are told apart by their sizes.
  void allocate(uint64_t start, uint64_t size) {
    heap_event(wire::HeapEvent::kAllocate, {start, size << wire::kOriginBits | 1});
  }
  void release(uint64_t start) { heap_event(wire::HeapEvent::kFree, {start}); }

  /// Returns the sample's time.
  uint64_t interrupt(const char* after, const State& state) {
    kernel->interrupt(thread_at(ip_of(after), state));
    return now_ns;
  }
  void execute_indexed_load(const State& state) {
    kernel->execute(thread_at(ip_of(after_arithmetic), state));
  }
  void execute_blind_load(const State& state) {
    constexpr uint64_t kLoadBytes = 3;
    kernel->execute(thread_at(ip_of(after_blind_load) - kLoadBytes, state));
  }

  /// Lets time pass, and the recorder take a turn.
  void pass_ms(uint64_t ms = 20) {
    now_ns += ms * kMillisecondNs;
    source->drain(delivery);
    delivery.horizon_ns = now_ns;
    source->describe(delivery.run.emplace());
    stream->take(delivery, now_ns);
  }
  /// The samples that are new since the last call, when none waits any more.
  std::vector<Sample> settled() {
    pass_ms(200);
    return std::exchange(sink.samples, {});
  }

  FakeThread thread_at(uint64_t ip, const State& state) {
    FakeThread thread = {now_ns += 1000, pid, pid + state.thread, 0, ip};
    thread.registers.general[0] = state.rax;
    thread.registers.general[3] = state.rbx;
    thread.registers.general[7] = state.rdi;
    return thread;
  }
  static uint64_t ip_of(const char* label) { return reinterpret_cast<uintptr_t>(label); }

  static auto is_placed(uint64_t address, uint64_t block_size, uint64_t flags) {
    return AllOf(Field("addr", &Sample::addr, address),
                 Field("block_size", &Sample::block_size, block_size),
                 Field("flags", &Sample::flags, kExactIp | kHasAddress | flags));
  }
  static auto has_no_address() { return Field("flags", &Sample::flags, kExactIp); }

  const uint32_t pid = ::getpid();
  TempDir folder;
  FakeMachine machine = {write_skylake_sysfs(folder)};
  std::optional<FakeKernel> kernel;
  std::optional<record::PerfSource> source;
  MemorySink sink;
  std::optional<record::Stream> stream;
  record::Delivery delivery;
  Mapping code;
  uint64_t now_ns = kSecondNs;

 private:
  void heap_event(wire::HeapEvent kind, std::vector<uint64_t> words) {
    words.insert(words.begin(), wire::stamp(now_ns += 1000, kind));
    delivery.heap.runs.push_back({pid, pid, 0, UINT64_MAX, std::move(words)});
  }
};

TEST_F(Timer, ChargesTheInstructionBeforeTheSampleAndTheBlockOfItsMoment) {
  begin();
  allocate(kHeap, 100);
  interrupt(after_plain_load, {.rdi = kHeap});
  release(kHeap);
  interrupt(after_store, {.rdi = kHeap});
  allocate(kHeap, 200);
  interrupt(after_store, {.rdi = kHeap});
  interrupt(after_arithmetic, {.rdi = kHeap});
  const std::vector<Sample> samples = settled();
  ASSERT_THAT(samples, ElementsAre(is_placed(kHeap + 8, 100, 0), is_placed(kHeap, 0, 0),
                                   is_placed(kHeap, 200, 0), Field(&Sample::flags, kNoAccess)));
  EXPECT_EQ(samples[1].ip, ip_of(after_plain_load));
  EXPECT_TRUE(DataSource(samples[0].data_src).loads() && DataSource(samples[1].data_src).stores());
}

TEST_F(Timer, KeepsOnlyTheOperationThatWasAskedFor) {
  begin({.operation = Operation::kStore});
  for (const char* after : {after_plain_load, after_store, after_arithmetic, after_blind_load}) {
    interrupt(after, {.rdi = kHeap});
  }
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap, 0, 0)));
}

TEST_F(Timer, SaysSoIfItHasLeftOutEverySample) {
  begin({.operation = Operation::kStore});
  interrupt(after_plain_load, {.rdi = kHeap});
  pass_ms();
  stream->finish(EmptyCause::kTooShort);
  EXPECT_EQ(sink.run.why_empty, EmptyCause::kOtherOperation);
}

TEST_F(Timer, ASampleThatArrivesLateGetsNoYoungerBlock) {
  begin();
  allocate(kOther, 300);
  pass_ms();
  const FakeThread early = thread_at(ip_of(after_store), {.rdi = kHeap});
  const FakeThread also_early = thread_at(ip_of(after_store), {.rdi = kOther});
  allocate(kHeap, 100);
  pass_ms();
  kernel->interrupt(early);
  kernel->interrupt(also_early);
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap, 0, 0), is_placed(kOther, 300, 0)));
}

TEST_F(Timer, ABreakpointRecoversAnAddressAndTheSampleKeepsItsTime) {
  begin();
  allocate(kHeap, 100);
  const uint64_t time_ns = interrupt(after_blind_load, {});
  pass_ms();
  EXPECT_THAT(sink.samples, IsEmpty());
  execute_blind_load({.rax = kHeap + 16});
  release(kHeap);
  EXPECT_THAT(settled(), ElementsAre(AllOf(is_placed(kHeap + 16, 100, kInferred),
                                           Field(&Sample::time_ns, time_ns))));
}

TEST_F(Timer, AHitOnABlockThatIsYoungerThanTheSampleGivesItNoName) {
  begin();
  allocate(kHeap, 100);
  interrupt(after_blind_load, {});
  release(kHeap);
  allocate(kHeap, 200);
  pass_ms();
  execute_blind_load({.rax = kHeap + 16});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap + 16, 0, kInferred | kBaseOnly)));
}

TEST_F(Timer, AnEarlierHitServesOnlyWhileItsBlockLives) {
  begin();
  allocate(kHeap, 100);
  interrupt(after_blind_load, {});
  pass_ms();
  execute_blind_load({.rax = kHeap + 16});
  interrupt(after_blind_load, {});
  release(kHeap);
  allocate(kHeap, 200);
  interrupt(after_blind_load, {});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap + 16, 100, kInferred),
                                     is_placed(kHeap + 16, 100, kInferred),
                                     is_placed(kHeap + 16, 0, kInferred | kBaseOnly)));
}

TEST_F(Timer, ASurvivingBaseNamesTheBlockWhateverTheHitFinds) {
  begin();
  allocate(kHeap, 100);
  allocate(kOther, 300);
  interrupt(after_indexed_load, {.rdi = kHeap});
  interrupt(after_indexed_load, {.rdi = kHeap});
  release(kHeap);
  allocate(kHeap, 200);
  pass_ms();
  execute_indexed_load({.rax = 24, .rdi = kOther});
  execute_indexed_load({.rax = 24, .rdi = kHeap});
  const std::vector<Sample> samples = settled();
  ASSERT_THAT(samples, ElementsAre(is_placed(kHeap, 100, kInferred | kBaseOnly),
                                   is_placed(kHeap + 24, 100, kInferred)));
  EXPECT_EQ(samples[1].block_offset, 24U);
}

TEST_F(Timer, ARegisterThatAlwaysPointsAtTheBlockNamesItWithoutAHit) {
  begin();
  allocate(kOther, 300);
  interrupt(after_blind_load, {.rbx = kOther});
  pass_ms();
  for (uint64_t i = 0; i < 4; ++i) execute_blind_load({.rax = kOther + 8 * i, .rbx = kOther});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kOther + 24, 300, kInferred)));

  allocate(kHeap, 100);
  interrupt(after_blind_load, {.rbx = kHeap});
  release(kHeap);
  pass_ms();
  execute_blind_load({.rax = kOther, .rbx = kOther});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap, 100, kInferred | kBaseOnly)));
}

TEST_F(Timer, ARegisterThatOnceMissedTheBlockIsNotBelieved) {
  begin();
  allocate(kHeap, 100);
  allocate(kOther, 300);
  interrupt(after_blind_load, {});
  pass_ms();
  for (const uint64_t rbx : {kOther, kOther, kHeap, kOther}) {
    execute_blind_load({.rax = kOther, .rbx = rbx});
  }
  pass_ms();
  interrupt(after_blind_load, {.rbx = kHeap});
  EXPECT_THAT(settled(), AllOf(SizeIs(2), Each(is_placed(kOther, 300, kInferred))));
}

TEST_F(Timer, AThreadGetsNoAddressFromAnothersHit) {
  begin();
  interrupt(after_blind_load, {.thread = 1});
  interrupt(after_blind_load, {});
  pass_ms();
  execute_blind_load({.rax = kHeap});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kHeap, 0, kInferred), has_no_address()));
}

TEST_F(Timer, AHitAfterALibraryHasChangedSaysNothingOfTheSample) {
  begin();
  interrupt(after_blind_load, {});
  pass_ms();
  kernel->happen(Mapping{now_ns + 1, pid, kHeap, kHeap + 0x1000, 0, 3, false, {"/no/data.so"}});
  execute_blind_load({.rax = kHeap});
  EXPECT_THAT(settled(), ElementsAre(has_no_address()));

  allocate(kOther, 300);
  interrupt(after_indexed_load, {.rdi = kOther});
  pass_ms();
  kernel->happen(Mapping{now_ns + 1, pid, code.start, code.end, 0, 5, false, {"/no/code.so"}});
  execute_indexed_load({.rax = 8, .rdi = kOther});
  EXPECT_THAT(settled(), ElementsAre(is_placed(kOther, 300, kInferred | kBaseOnly)));
}

TEST_F(Timer, WithoutDebugRegistersTheBaseStillNamesTheBlock) {
  machine.debug_registers = 0;
  begin();
  allocate(kHeap, 100);
  interrupt(after_indexed_load, {.rdi = kHeap});
  interrupt(after_blind_load, {});
  pass_ms();
  execute_blind_load({.rax = kHeap});
  EXPECT_THAT(settled(),
              ElementsAre(is_placed(kHeap, 100, kInferred | kBaseOnly), has_no_address()));
}

TEST_F(Timer, AFewHitsServeEverySampleOfAHotInstruction) {
  begin();
  for (int i = 0; i < 160; ++i) interrupt(after_blind_load, {});
  pass_ms();
  for (uint64_t i = 0; i < 100; ++i) execute_blind_load({.rax = kHeap + 8 * i});
  std::map<uint64_t, int> counts;
  for (const Sample& sample : settled()) ++counts[sample.addr];
  EXPECT_THAT(counts, AllOf(SizeIs(16), Each(testing::Pair(testing::Ge(kHeap), 10))));
}

TEST_F(Timer, WatchpointsFindAWriterOfAHotLine) {
  begin();
  allocate(kHeap, 64);
  for (int i = 0; i < 50; ++i) interrupt(after_plain_load, {.rdi = kHeap});
  interrupt(after_arithmetic, {.thread = 1});
  for (int step = 0; step < 6; ++step) {
    pass_ms(7);
    const FakeThread writer = thread_at(ip_of(after_store), {.rdi = kHeap + 40, .thread = 1});
    kernel->touch(writer, kHeap + 40, Operation::kStore);
  }
  std::vector<Sample> samples = settled();
  std::erase_if(samples, [&](const Sample& sample) {
    return sink.run.events[sample.event].role != Event::Role::kEvidence;
  });
  EXPECT_THAT(samples, ElementsAre(AllOf(is_placed(kHeap + 40, 64, 0), Field(&Sample::tid, pid + 1),
                                         Field(&Sample::period, 0))));
  EXPECT_EQ(stream->samples(), 51U);
}

TEST_F(Timer, ASampleReachesTheSinkWithTheLatencyOfALaterProbe) {
  begin({}, true);
  allocate(kHeap, 100);
  interrupt(after_plain_load, {.rdi = kHeap});
  pass_ms(50);
  constexpr uint64_t kLoadBytes = 4;
  const ProbedLoad load = {ip_of(after_plain_load) - kLoadBytes, kHeap + 32, 118.75F};
  delivery.observations.emplace_back(Probe{now_ns, now_ns + 5000, pid, pid, {load, load}});
  interrupt(after_store, {.rdi = kHeap});  // The agent's own time.
  EXPECT_THAT(settled(), ElementsAre(Field(&Sample::latency, 120)));
  EXPECT_EQ(sink.run.events[0].latency_unit, LatencyUnit::kProbedNs);
}

TEST_F(Timer, SlowsDownAfterItsFirstSamples) {
  begin();
  for (int round = 0; round < 5; ++round) {
    for (int i = 0; i < 1000; ++i) interrupt(after_arithmetic, {});
    pass_ms();
  }
  ASSERT_THAT(sink.samples, SizeIs(5000));
  EXPECT_EQ(sink.samples[3999].period, sink.samples[0].period);
  EXPECT_GT(sink.samples[4000].period, 5 * sink.samples[0].period);
}

}  // namespace
}  // namespace memprof::test

#endif
