// The real kernel's switches, with a timer standing in for SPE: its samples say whose they are.

#include <unistd.h>

#include <thread>

#include <gmock/gmock.h>

#include "perf/abi/sample_format.h"
#include "perf/abi/spe_threads.h"
#include "perf/live/event_set.h"
#include "support/machine.h"

namespace memprof::test {
namespace {

void take_turns(size_t threads) {
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (size_t i = 0; i < threads; ++i) {
    workers.emplace_back([] {
      for (int turn = 0; turn < 40; ++turn) {
        volatile int count = 0;
        while (count < 500'000) count = count + 1;
        std::this_thread::yield();
      }
    });
  }
}

TEST(SpeThreads, TheKernelsSwitchesGiveEachSampleItsOwnThread) {
  SKIP_WITHOUT_TIMER();
  perf::Counter timer = {perf::basic_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)};
  timer.attr.sample_period = 250'000;
  timer.attr.context_switch = 1;
  perf::EventSet events(perf::real_kernel(), {timer}, {{::gettid()}});
  ASSERT_EQ(events.map((256 << 10) / perf::page_bytes()), 0);
  events.set_enabled(0, true);
  take_turns(5);
  events.set_enabled(0, false);

  perf::SpeThreads threads;
  std::vector<Sample> samples;
  const perf::SampleFormat format(timer.attr, {}, 0);
  for (perf::Ring& ring : events.rings()) {
    ring.drain([&](std::string_view record) {
      if (perf::header_of(record).type != PERF_RECORD_SAMPLE) {
        return threads.notice(record, perf::read_trailer(record, timer.attr));
      }
      perf::SampleOffsets scratch;
      samples.push_back(
          perf::SampleView(record.data(), format, *format.locate(record, scratch)).raw().sample);
    });
  }
  threads.settle(true);
  size_t named = 0;
  for (const Sample& truth : samples) {
    Sample sample = {.time_ns = truth.time_ns, .cpu = truth.cpu};
    threads.identify(sample, std::nullopt, true);
    if (sample.pid == kKernelPid) continue;
    ++named;
    EXPECT_EQ(std::pair(sample.pid, sample.tid), std::pair(truth.pid, truth.tid));
  }
  EXPECT_GT(named, samples.size() * 9 / 10);
}

}  // namespace
}  // namespace memprof::test
