// The self-test's judgement, on recordings of a PMU that is sound or has one defect.

#include "hardware/recorder_rig.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class SelfTest : public Recorder {
 protected:
  static constexpr uint64_t kL1Load = 0x10268100142;

  /// Records what IBS would see of the workload, with `defect` done to each sample.
  Outcome judge(const std::function<void(Sample&)>& defect) {
    use_tree("zen4");
    record({.events = {"ibs_op//"}}, [&](uint32_t pid) {
      uint32_t tid = pid;
      const auto part = [&](const char* thread, const std::string& mapping, uint32_t threads,
                            std::initializer_list<uint64_t> sources, uint64_t latency) {
        const uint64_t start = uint64_t{tid - pid + 1} << 24;
        kernel->happen(Mapping{monotonic_ns(),
                               pid,
                               start,
                               start + 4096,
                               0,
                               3,
                               false,
                               {"/memfd:self-test-" + mapping}});
        for (uint32_t i = 1; i <= threads; ++i) {
          kernel->happen(TaskEvent{TaskEvent::Kind::kFork, monotonic_ns(), pid, tid + i, pid, pid});
          kernel->happen(
              TaskEvent{TaskEvent::Kind::kRename, monotonic_ns(), pid, tid + i, 0, 0, thread});
        }
        for (uint32_t i = 0; i < 100; ++i) {
          for (const uint64_t source : sources) {
            Sample sample = access(source, latency, i % threads);
            sample.pid = pid;
            sample.tid = tid + 1 + i % threads;
            sample.addr = start + uint64_t{8} * (i % threads);
            defect(sample);
            kernel->happen(sample);
          }
        }
        tid += threads;
      };
      part("far-chase", "chain", 1, {kRamLoad}, 300);
      part("near-chase", "ring", 1, {kL1Load}, 0);
      part("scatter", "slots", 1, {kL1Store}, 0);
      part("count", "counters", 2, {kNearCacheHitm, kL1Store}, 100);
    });
    return run_memprof({"doctor", "--self-test", "-i", file});
  }
};

TEST_F(SelfTest, PassesASoundPmu) {
  SKIP_WITHOUT_SHARED();
  const Outcome outcome = judge([](Sample&) {});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("passed with ibs: 8 right, 0 wrong, 0 not tested"));
}

TEST_F(SelfTest, NamesWhatIsWrong) {
  SKIP_WITHOUT_SHARED();
  const auto replace = [](uint64_t mask, uint64_t bits) {
    return [=](Sample& sample) { sample.data_src = (sample.data_src & ~mask) | (bits & mask); };
  };
  const std::initializer_list<std::pair<std::string, std::function<void(Sample&)>>> defects = {
      {"addresses", [](Sample& sample) { sample.addr += 1 << 20; }},
      {"latencies", [](Sample& sample) { sample.latency *= 1000; }},
      {"levels", replace(DataSource::kLevelBits, kL1Load)},
      {"stores", replace(DataSource::kOperationBits, kL1Load)},
      {"sharing", [](Sample& sample) { sample.addr &= ~uint64_t{63}; }},
      {"snoops", replace(DataSource::kSnoopBits, kL1Load)}};
  for (const auto& [subject, defect] : defects) {
    const Outcome outcome = judge(defect);
    EXPECT_EQ(outcome.status, 1) << subject;
    EXPECT_THAT(outcome.out, AllOf(ContainsRegex(subject + " +BAD"), HasSubstr("bug report")));
  }
}

}  // namespace
}  // namespace memprof::test
