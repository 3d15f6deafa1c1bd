// The rings are drained while the stream is held up, within a bound.

#include <future>

#include "hardware/memory_sink.h"
#include "hardware/rig.h"
#include "record/sources/perf_source.h"
#include "record/sources/source_set.h"
#include "record/stream/stream_thread.h"

namespace memprof::test {
namespace {

class Backlog : public Rig {
 protected:
  void SetUp() override {
    sources.add(std::make_unique<record::PerfSource>(
        kernel.emplace(machine), perf::Request{.ring_pages = 16}, perf::Target{{kPid}}));
    sources.start();
    stream.emplace(record::StreamOptions{}, sources.capabilities(), sources.describe(), sink);
    delivery.run = sources.describe();
  }

  record::SourceSet sources;
  MemorySink sink;
  std::optional<record::Stream> stream;
  record::Delivery delivery;
};

TEST_F(Backlog, ASlowSinkCostsNoSampleUntilTheBoundAndThenEachIsCounted) {
  constexpr uint64_t kSamplesInHalfARing = 400;
  std::promise<void> go_on;
  sink.before_write = [held = go_on.get_future().share()] { held.wait(); };
  record::StreamThread thread(*stream);
  EXPECT_TRUE(thread.offer(delivery));
  uint64_t taken = 0;
  for (; taken < 1'000'000 && sources.describe().losses() == Losses();
       taken += kSamplesInHalfARing) {
    for (uint64_t i = 0; i < kSamplesInHalfARing; ++i) kernel->happen(access(kRamLoad));
    sources.drain(delivery);
    EXPECT_FALSE(thread.offer(delivery));
  }
  const size_t held_bytes = delivery.observations.size() * sizeof(Observation);
  EXPECT_GT(held_bytes, record::SourceSet::kBacklogBytes / 4);
  EXPECT_LT(held_bytes, record::SourceSet::kBacklogBytes);

  go_on.set_value();
  thread.close();
  sources.clear_backlog();
  sources.drain(delivery);
  delivery.run = sources.describe();
  stream->take(delivery, monotonic_ns());
  stream->finish();
  EXPECT_GT(sink.run.losses().ring, 0U);
  EXPECT_EQ(sink.samples.size() + sink.run.losses().ring, taken);
}

TEST_F(Backlog, ASinksFailureReachesTheThreadThatDrains) {
  sink.before_write = [] { fail("the disk is full"); };
  record::StreamThread thread(*stream);
  thread.offer(delivery);
  EXPECT_EQ(error_of([&] { thread.close(); }), "the disk is full");
}

}  // namespace
}  // namespace memprof::test
