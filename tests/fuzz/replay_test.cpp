// The corpus holds seeds that we made, and inputs that once failed.

#include <filesystem>

#include <gmock/gmock.h>

#include "base/error.h"
#include "fuzz/targets.h"

namespace memprof::fuzz {
namespace {

void replay(Target target, const std::string& name) {
  size_t inputs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(fixture_path("corpus/" + name))) {
    const std::string input = entry.path().filename();
    const std::string bytes = *read_file(entry.path());
    size_t answers = 0;
    std::string refusal;
    // One more than a multiple of kQuestions, so that the keys and options vary too.
    for (uint64_t i = 0; i < 2 * kQuestions; ++i) {
      try {
        target(bytes, i * (7 * kQuestions + 1));
        ++answers;
      } catch (const Error& error) {
        refusal = error.what();
      }
    }
    // A seed that no longer reaches a report would leave the fuzzer at the first check.
    EXPECT_EQ(answers == 0, input.starts_with("refused-")) << input << ": " << refusal;
    ++inputs;
  }
  EXPECT_GT(inputs, 1U);
}

TEST(Corpus, OfMemprofData) {
  replay(memprof_data, "memprof_data");
}

TEST(Corpus, OfPerfData) {
  replay(perf_data, "perf_data");
}

TEST(Corpus, OfSpePackets) {
  replay(spe_packets, "spe_packets");
}

TEST(Corpus, OfTheAgentsRing) {
  replay(agent_ring, "agent_ring");
}

TEST(Corpus, OfExpressions) {
  replay(expressions, "expressions");
}

TEST(Corpus, OfBaselines) {
  replay(baselines, "baselines");
}

}  // namespace
}  // namespace memprof::fuzz
