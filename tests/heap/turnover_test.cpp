// Every sample of a program whose addresses keep changing hands, against the program's own log of
// what it was reading at that moment. MEMPROF_SEED chooses another program.

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <tuple>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/machine.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

/// Confines this thread, and what it starts, to two CPUs, and keeps each busy with two more
/// threads.
class Crowd {
 public:
  Crowd() {
    ::sched_getaffinity(0, sizeof allowed_, &allowed_);
    cpu_set_t two = {};
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&two) < 2; ++cpu) {
      if (CPU_ISSET(cpu, &allowed_)) CPU_SET(cpu, &two);
    }
    ::sched_setaffinity(0, sizeof two, &two);
    for (int i = 0; i < 2 * CPU_COUNT(&two); ++i) {
      spinners_.emplace_back([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
    }
  }
  ~Crowd() { ::sched_setaffinity(0, sizeof allowed_, &allowed_); }

 private:
  cpu_set_t allowed_ = {};
  std::vector<std::jthread> spinners_;
};

struct Visit {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint64_t lifetime_us = 0;
  std::string object;
};

struct Tally {
  double samples = 0;
  double unnamed = 0;

  double unnamed_share() const { return unnamed / samples; }
};

class Turnover : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  void record(const std::string& source, bool crowded) {
    const char* chosen = std::getenv("MEMPROF_SEED");
    const std::string seed = chosen != nullptr ? chosen : crowded ? "2" : "1";
    std::optional<Crowd> crowd;
    if (crowded) crowd.emplace();
    // The signal source samples once a kernel tick, so it needs the longer run.
    const Outcome outcome =
        run_memprof({"record", "--source", source, "--", workload_path("turnover"), seed,
                     source == "signal" ? "1800" : "1100", workload_path("")},
                    folder.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  /// Null if the process was reading nothing.
  const Visit* visit_at(uint64_t pid, uint64_t time_ns) {
    std::vector<Visit>& visits = visits_[pid];
    if (visits.empty()) {
      std::ifstream truth(folder / ("truth." + std::to_string(pid)));
      for (Visit v; truth >> v.start_ns >> v.end_ns >> v.lifetime_us >> v.object;) {
        visits.push_back(v);
      }
    }
    const auto found = std::ranges::lower_bound(visits, time_ns, {}, &Visit::end_ns);
    return found != visits.end() && found->start_ns <= time_ns ? &*found : nullptr;
  }

  TempDir folder;

 private:
  std::map<uint64_t, std::vector<Visit>> visits_;
};

TEST_P(Turnover, NoSampleHasAWrongName) {
  const auto [source, crowded] = GetParam();
  SKIP_UNLESS_X86_64();
  if (source == "timer") {
    SKIP_WITHOUT_TIMER();
  }
  ASSERT_NO_FATAL_FAILURE(record(source, crowded));
  std::istringstream lines(run_memprof({"script", "--format", "json", "--where", "sym=read_*",
                                        "--where", "dso=turnover", "--where", "op=LOAD"},
                                       folder.path())
                               .out);
  std::map<uint64_t, Tally> by_lifetime;
  Tally with_pointer;
  Tally all;
  for (std::string line; std::getline(lines, line);) {
    const auto sample = nlohmann::json::parse(line);
    const Visit* visit = visit_at(sample.at("pid"), sample.at("time_ns"));
    ASSERT_NE(visit, nullptr) << "its time is not its own: " << line;
    const std::string object = sample.at("object");
    const bool unnamed =
        object == "[heap]" || object == "[unknown]" || object.starts_with("anon #");
    EXPECT_TRUE(unnamed || object.substr(0, object.find(' ')) == visit->object)
        << "it read " << visit->object << ": " << line;
    const auto count = [&](Tally& tally) {
      tally = {tally.samples + 1, tally.unnamed + (unnamed ? 1 : 0)};
    };
    count(all);
    count(by_lifetime[visit->lifetime_us]);
    if (sample.at("sym").get<std::string>().starts_with("read_keeping")) count(with_pointer);
  }

  fmt::print("{} samples, {:.1f}% without a name; {:.1f}% where a register has the pointer\n",
             all.samples, 100 * all.unnamed_share(), 100 * with_pointer.unnamed_share());
  for (const auto& [lifetime_us, tally] : by_lifetime) {
    fmt::print("{:>9} us: {:4} samples, {:.1f}%\n", lifetime_us, tally.samples,
               100 * tally.unnamed_share());
  }
  EXPECT_GT(all.samples, 50);
  EXPECT_GE(by_lifetime.size(), 5U);
  // Without debug registers, the timer cannot name what two of the four readers touch.
  const bool recovers = source == "signal" || has_breakpoints();
  EXPECT_LT(all.unnamed_share(), recovers ? 0.4 : 0.7);
  EXPECT_LT(with_pointer.unnamed_share(), recovers ? 0.25 : 0.55);
}

INSTANTIATE_TEST_SUITE_P(Sources, Turnover,
                         testing::Combine(testing::Values("timer", "signal"), testing::Bool()),
                         [](const auto& named) {
                           return std::get<0>(named.param) +
                                  (std::get<1>(named.param) ? "_crowded" : "_idle");
                         });

}  // namespace
}  // namespace memprof::test
