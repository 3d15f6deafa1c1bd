// Waiting, on recordings whose addresses and traces are made up.

#include <functional>
#include <random>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "analysis/waiting/footprint.h"
#include "support/command.h"
#include "support/made_recording.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kData = 1ULL << 32;
constexpr uint64_t kIp = 0x1000;
constexpr uint64_t kPeriodNs = 250'000;
constexpr uint64_t kSamples = 1000;

using AddressAt = std::function<uint64_t(uint64_t sample)>;

AddressAt anywhere_in(uint64_t bytes) {
  return
      [bytes, random = std::mt19937_64(1)](uint64_t) mutable { return random() % bytes / 8 * 8; };
}

/// One turn of a loop, 1,000 times.
AccessTrace trace_of(double instructions, double cycles, double new_lines) {
  const auto sum = [](double each) { return static_cast<uint64_t>(1000 * each); };
  return {.pid = 1,
          .ip = kIp,
          .executions = 1000,
          .new_lines = sum(new_lines),
          .repeats = 1000,
          .steps = sum(instructions),
          .core_cycles = sum(cycles),
          .loop_lines = sum(new_lines)};
}

AccessTrace chase() {
  AccessTrace trace = trace_of(3, 4, 1);
  trace.hops = trace.repeats;
  return trace;
}

AccessTrace strided(int64_t stride, double cycles) {
  AccessTrace trace = trace_of(6, cycles, std::min(1.0, static_cast<double>(stride) / 64));
  trace.strided = trace.repeats;
  trace.stride = stride;
  return trace;
}

class Waiting : public testing::Test {
 protected:
  /// All of a run's time is at one load.
  void make(const AddressAt& address_at, const std::optional<AccessTrace>& trace) {
    made = MadeRecording();
    made.metadata.run.machine.latencies = {1.2, 3.7, 17, 110, 4};
    made.metadata.run.machine.caches = {32 * kKiB, 512 * kKiB, 32 * kMiB, 2048};
    made.metadata.run.end_ns = kSamples * kPeriodNs;
    made.map(1, kData, 2 * kData, "/table");
    if (trace) made.metadata.traces = {*trace};
    for (uint64_t i = 0; i < kSamples; ++i) {
      made.samples.push_back({.time_ns = i * kPeriodNs,
                              .pid = 1,
                              .tid = 1,
                              .flags = kHasAddress,
                              .ip = kIp,
                              .addr = kData + address_at(i),
                              .period = kPeriodNs,
                              .data_src = DataSource::decoded(Operation::kLoad, false).bits(),
                              .width = 8});
    }
  }

  Outcome run_on(const Arguments& command) {
    made.save(folder / "memprof.data");
    return run_memprof(command, folder.path());
  }

  json table(const Arguments& more = {"--sort", "pattern"}) {
    return json::parse(run_on(Arguments{"report", "--format", "json"} + more).out)["tables"][0];
  }

  void expect(const char* pattern, const char* bound, double waiting, double unjudged = 0) {
    const json found = table();
    const double cost = found["cost"];
    EXPECT_EQ(found["rows"][0]["keys"]["pattern"], pattern);
    EXPECT_EQ(found["bound"], bound);
    EXPECT_NEAR(found["waiting_cost"].get<double>() / cost, waiting, 0.1);
    EXPECT_NEAR(found["unjudged_cost"].get<double>() / cost, unjudged, 0.1);
  }

  TempDir folder;
  MadeRecording made;
};

TEST_F(Waiting, AChaseWaitsForItsLevel) {
  make(anywhere_in(16 * kKiB), chase());
  expect("chase", "not-memory", 0);
  make(anywhere_in(256 * kKiB), chase());
  expect("chase", "latency", 0.65);
  make(anywhere_in(256 * kMiB), chase());
  expect("chase", "latency", 1);
}

TEST_F(Waiting, AGatherHidesTheCachesButNotMemory) {
  make(anywhere_in(256 * kKiB), trace_of(8, 4, 1));
  expect("random", "not-memory", 0);
  make(anywhere_in(256 * kMiB), trace_of(8, 4, 1));
  expect("random", "latency", 0.85);
}

TEST_F(Waiting, ALineThatCameWithItsNeighbourStillWaits) {
  make(anywhere_in(256 * kMiB), trace_of(8, 4, 1));
  for (Sample& sample : made.samples) sample.latency = 1;
  expect("random", "latency", 0.85);
  // The loop's own earlier access brought this one in.
  made.metadata.traces = {trace_of(8, 4, 0)};
  expect("random", "not-memory", 0);
}

TEST_F(Waiting, ASweepWaitsOnlyAtThePaceOfMemory) {
  const auto at_pace = [](double bytes_per_ns) {
    return [=](uint64_t i) {
      return static_cast<uint64_t>(static_cast<double>(i * kPeriodNs) * bytes_per_ns) / 64 * 64 %
             (256 * kMiB);
    };
  };
  for (const bool is_traced : {true, false}) {
    make(at_pace(16.001), is_traced ? std::optional(strided(64, 1.3)) : std::nullopt);
    expect("sequential", "bandwidth", 0.9);
    make(at_pace(1.001), is_traced ? std::optional(strided(8, 9)) : std::nullopt);
    expect("sequential", "not-memory", 0);
  }
}

TEST_F(Waiting, AStrideIsNamedInBytes) {
  make(anywhere_in(256 * kMiB), strided(24000, 1.3));
  expect("stride 24000", "latency", 0.95);
}

TEST_F(Waiting, WithoutATraceACachedTableIsUnjudged) {
  make(anywhere_in(4 * kMiB), std::nullopt);
  expect("N/A", "unknown", 0, 1);
  made.metadata.run.events[0].has_addresses = false;
  expect("N/A", "unknown", 0, 1);
}

TEST_F(Waiting, AProbeThatFoundTheCachesColdInventsNoMiss) {
  make(anywhere_in(4 * kKiB), trace_of(8, 4, 0.2));
  made.metadata.run.events[0].latency_unit = LatencyUnit::kProbedNs;
  for (Sample& sample : made.samples) sample.latency = 150;
  expect("random", "not-memory", 0);
  EXPECT_THAT(run_on({"report"}).out, testing::StartsWith("Not bound by memory"));
}

TEST_F(Waiting, PageFaultsAreChargedBesideTheCostAndFollowTheFilter) {
  make(anywhere_in(16 * kKiB), chase());
  made.map(1, 2 * kData, 3 * kData, "/buffer");
  made.metadata.run.events.push_back({.name = "page-faults",
                                      .source = Source::kTimer,
                                      .role = Event::Role::kFaultCost,
                                      .has_addresses = true});
  made.samples.push_back(
      {.event = 1, .pid = 1, .flags = kHasAddress, .addr = 2 * kData, .period = 750'000'000});
  const json all = table({});
  EXPECT_EQ(all["bound"], "page-faults");
  EXPECT_EQ(all["samples"], kSamples);
  EXPECT_EQ(all["cost"], kSamples * kPeriodNs);
  EXPECT_EQ(all["rows"][1]["keys"]["object"], "buffer");
  EXPECT_EQ(all["rows"][1]["fault_cost"], 750'000'000);
  EXPECT_EQ(table({"--where", "object=table"})["bound"], "not-memory");
  EXPECT_THAT(run_on({"report"}).out, testing::ContainsRegex("75.0%[^\n]*buffer\n[^$]*table"));
}

TEST_F(Waiting, AnObjectIsExplained) {
  make([at = anywhere_in(256 * kMiB)](uint64_t i) { return at(i) / 64 * 64 + 60; }, chase());
  made.metadata.huge_ranges = {{1, kData, 2 * kData, 0, 256 * kMiB}};
  EXPECT_THAT(run_on({"report"}).out, HasSubstr("table: a pointer chase over about"));
  const json use = table({})["objects"][0];
  EXPECT_NEAR(use["footprint"].get<double>() / kMiB, 256, 30);
  EXPECT_EQ(use["level"], "memory");
  EXPECT_EQ(use["tlb_reach"], 8 * kMiB);
  EXPECT_EQ(use["bytes_of_a_line"], 8);
  EXPECT_EQ(use["huge_page_share"], 0);
  EXPECT_EQ(use["straddling_share"], 1);
}

TEST_F(Waiting, ABudgetBoundsItAndIsOpenWithoutEvidence) {
  folder.write("budget.toml", "[[limit]]\nmax_waiting = \"20%\"\n");
  const Arguments check = {"check", "--budget", "budget.toml", "-i", "memprof.data"};
  make(anywhere_in(16 * kKiB), chase());
  EXPECT_EQ(run_on(check).status, 0);
  make(anywhere_in(256 * kMiB), chase());
  EXPECT_EQ(run_on(check).status, 3);
  make(anywhere_in(4 * kMiB), std::nullopt);
  EXPECT_THAT(run_on(check).out, HasSubstr("no evidence whether it waits"));
}

TEST_F(Waiting, DiffShowsItFromABaselineToo) {
  make(anywhere_in(256 * kMiB), chase());
  ASSERT_EQ(run_on({"baseline", "-o", "old.json", "-i", "memprof.data"}).status, 0);
  make(anywhere_in(16 * kKiB), chase());
  const json row = json::parse(
      run_on({"diff", "old.json", "memprof.data", "--format", "json"}).out)["tables"][0]["rows"][0];
  EXPECT_NEAR(row["waiting"]["before"].get<double>() / (kSamples * kPeriodNs), 1, 0.05);
  EXPECT_EQ(row["waiting"]["after"], 0);
}

TEST(Footprint, IsNearTheTruthAndKeepsAHotCornerApart) {
  std::mt19937_64 random(2);
  for (const uint64_t bytes : {64 * kKiB, 4 * kMiB, 1024 * kMiB}) {
    std::vector<analysis::Visit> visits;
    for (uint64_t i = 0; i < 1000; ++i)
      visits.push_back({i, random() % (i % 4 == 0 ? kKiB : bytes)});
    std::vector<double> hot;
    std::vector<double> cold;
    for (const double one : analysis::footprints(visits, 64, false)) {
      ((hot.size() + cold.size()) % 4 == 0 ? hot : cold).push_back(one);
    }
    std::ranges::sort(hot);
    std::ranges::sort(cold);
    EXPECT_LE(hot[hot.size() / 2], 2 * kKiB);
    EXPECT_NEAR(cold[cold.size() / 2] / static_cast<double>(bytes), 1, 0.3);
  }
}

}  // namespace
}  // namespace memprof::test
