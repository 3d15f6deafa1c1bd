#include <random>

#include <gtest/gtest.h>

#include "agent/wire/messages.h"
#include "record/sources/agent_messages.h"

namespace memprof::record {
namespace {

class Listener : public testing::Test {
 protected:
  Listener() { messages.keep_samples_from(0); }

  void deliver(const wire::SampleMessage& sample) {
    const std::string_view bytes(reinterpret_cast<const char*>(&sample), sizeof sample);
    messages.on_message({7, 8, wire::kSampleMessage, bytes}, out);
  }

  AgentMessages messages{true};
  std::vector<Observation> out;
};

TEST_F(Listener, CountsLostSamplesApartFromOtherMessages) {
  deliver({.time_ns = monotonic_ns(), .cost_ns = 4000, .lost_before = 3});
  deliver({.time_ns = UINT64_MAX, .cost_ns = 4000});
  deliver({.time_ns = monotonic_ns(), .cost_ns = UINT64_MAX});
  ASSERT_EQ(out.size(), 1);
  EXPECT_EQ(std::get<RawSample>(out[0]).sample.period, 4000);

  memprof::Run run;
  messages.describe(run, 7);
  ASSERT_EQ(run.events.size(), 1);
  EXPECT_EQ(run.events[0].source, Source::kSignal);
  EXPECT_EQ(run.events[0].lost.ring, 5);
  EXPECT_EQ(run.lost_side_band, 2);
}

TEST_F(Listener, MakesNothingOfRandomBytes) {
  std::mt19937 random(1);
  for (unsigned i = 0; i < 2000; ++i) {
    std::string bytes(random() % 400, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    messages.on_message({7, 8, wire::kSampleMessage + i % 8, bytes}, out);
  }
  EXPECT_TRUE(out.empty());
}

}  // namespace
}  // namespace memprof::record
