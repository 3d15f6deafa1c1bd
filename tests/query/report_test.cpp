#include "query/table/report.h"

#include <cstdlib>
#include <random>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/views/report.h"
#include "render/wording/notes.h"
#include "render/wording/shortfall.h"
#include "render/writers/write.h"
#include "support/error_of.h"
#include "support/identities.h"
#include "support/made_recording.h"

namespace memprof::query {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

test::MadeRecording hardware_recording() {
  test::MadeRecording made;
  made.metadata.run.events = {{.name = "loads",
                               .source = Source::kPebs,
                               .latency_unit = LatencyUnit::kCycles,
                               .has_addresses = true},
                              {.name = "stores", .source = Source::kPebs, .has_addresses = true}};
  made.map(1, 0x10000, 0x20000, "/app");
  made.map(1, 0x20000, 0x30000, "[heap]");
  made.map(1, 0x40000, 0x50000, "//anon");
  made.metadata.names.modules = {{.file = {"/app"},
                                  .symbols = {{Symbol::Kind::kFunction, 0x10000, 0x100, "main"},
                                              {Symbol::Kind::kObject, 0x18000, 0x1000, "h"}}}};
  made.metadata.names.sites = {
      {.id = 1, .frame = {"make", "/src/a.c", 4}, .blocks = 3, .bytes = 96}};
  return made;
}

Sample load_of(uint64_t address, uint64_t latency, uint64_t period = 1) {
  return {.pid = 1, .flags = kHasAddress, .addr = address, .period = period, .latency = latency};
}

Report report_of(const test::MadeRecording& made, std::string_view keys,
                 const Filter& filter = {}) {
  const profile::Profile profile = made.profile();
  return build_report({&profile, 1}, {parse_keys(keys), filter});
}

std::vector<std::string> first_labels(const Report& report) {
  std::vector<std::string> labels;
  for (const Row& row : report.tables[0].rows.all()) labels.push_back(row.identities[0].label());
  return labels;
}

test::MadeRecording arbitrary_recording() {
  test::MadeRecording made = hardware_recording();
  std::mt19937_64 random(1);
  for (uint64_t i = 0; i < 5000; ++i) {
    made.samples.push_back({.event = random() % 2,
                            .time_ns = i * 100'000,
                            .pid = 1 + random() % 2,
                            .tid = random() % 5,
                            .cpu = random() % 3,
                            .flags = random() % 512,
                            .ip = 0x10000 + random() % 0x200,
                            .addr = i % 50 == 0 ? random() : random() % 0x60000,
                            .period = random() % 1000,
                            .data_src = random(),
                            .latency = random() % 3000,
                            .skid_ip = i % 2 * random(),
                            .site = random() % 3});
  }
  return made;
}

TEST(Report, RowsSumToTheTotalUnderEveryKey) {
  const test::MadeRecording made = arbitrary_recording();
  std::array<uint64_t, 2> costs = {};
  for (const Sample& one : made.samples) {
    if (one.event == 0 && (one.flags & kNoAccess) != 0) continue;
    costs.at(one.event) += one.period * (one.event == 0 ? std::max<uint64_t>(one.latency, 1) : 1);
  }
  for (const Key& key : all_keys()) {
    const Report report = report_of(made, std::string(key.name) + ",tid");
    EXPECT_EQ(report.samples, made.samples.size()) << key.name;
    for (size_t event = 0; event < costs.size(); ++event) {
      uint64_t cost = 0;
      for (const Row& row : report.tables[event].rows.all()) cost += row.totals.cost;
      EXPECT_EQ(cost, costs.at(event)) << key.name;
    }
  }
}

TEST(Report, OneThreadAndManyPrintTheSameBytes) {
  const auto print_with = [](const char* threads) {
    ::setenv("MEMPROF_THREADS", threads, 1);
    const std::string json =
        written(render::report_result(report_of(arbitrary_recording(), "object,weight,sym"), {}),
                render::Format::kJson);
    ::unsetenv("MEMPROF_THREADS");
    return json;
  };
  EXPECT_TRUE(print_with("1") == print_with("5"));
}

TEST(Report, CostIncludesThePeriodAndPerfsWeightDoesNot) {
  test::MadeRecording made = hardware_recording();
  made.samples = {load_of(0x20000, 10, 1000), load_of(0x18000, 59), load_of(0x18008, 0)};
  const profile::Profile profile = made.profile();
  const Report ours = build_report({&profile, 1}, {parse_keys("symbol_daddr")});
  EXPECT_THAT(first_labels(ours), ElementsAre("0x20000", "h"));
  EXPECT_EQ(ours.tables[0].rows[0].totals.cost, 10'000);
  const Report perfs = build_report({&profile, 1}, {parse_keys("symbol_daddr"), {}, true});
  EXPECT_THAT(first_labels(perfs), ElementsAre("h", "0x20000"));
  EXPECT_EQ(perfs.tables[0].rows[0].totals.weight_sum, 60);
}

TEST(Report, AnObjectHasTheBestNameThereIs) {
  test::MadeRecording made = hardware_recording();
  made.samples = {load_of(0x18000, 80), load_of(0x20000, 70), load_of(0x20000, 60),
                  load_of(0x40000, 50), load_of(0x40000, 40), load_of(0x1f000, 30),
                  load_of(0x90000, 20), {.flags = kNoAccess}};
  made.samples[1].site = 1;
  made.samples[3].flags |= kOwnFrame;
  made.samples[3].ip = 0x10010;
  const Report report = report_of(made, "object");
  EXPECT_THAT(first_labels(report),
              ElementsAre("h", "make (a.c:4)", "[heap]", "[stack] main", "anon #1 (64.0 KiB)",
                          "app", "[unknown]", "[no access]"));
  EXPECT_EQ(report.tables[0].rows[1].bytes, 96);
}

TEST(Report, RowsMergeAcrossRecordings) {
  test::MadeRecording first = hardware_recording();
  first.samples = {load_of(0x18000, 10), load_of(0x18800, 20), load_of(0x20000, 1)};
  test::MadeRecording second = hardware_recording();
  second.metadata.names.modules[0].symbols = {{Symbol::Kind::kObject, 0x11000, 8, "h"}};
  second.samples = {load_of(0x11000, 30), load_of(0x20000, 1)};
  std::vector<profile::Profile> profiles;
  profiles.push_back(first.profile());
  profiles.push_back(second.profile());
  const Report report = build_report(profiles, {parse_keys("symbol_daddr")});
  EXPECT_THAT(first_labels(report), ElementsAre("h", "0x20000"));
  EXPECT_EQ(report.tables[0].rows[0].latencies.percentile(50), 20);
  EXPECT_EQ(report.tables[0].rows[1].totals.samples, 2);
}

TEST(Report, EveryFormatPrintsEachRowOfALongTableOnceAndInOrder) {
  constexpr uint64_t kRows = 20'000;
  test::MadeRecording made = hardware_recording();
  for (uint64_t i = 0; i < kRows; ++i) made.samples.push_back(load_of(0x20000 + i, 5 - i / 5000));
  const Report report = report_of(made, "addr");
  using enum render::Format;
  const render::Result result = render::report_result(report, {.limits = {kRows - 7}});
  for (const auto format : {kText, kJson, kCsv, kMarkdown}) {
    const std::string output = written(result, format);
    uint64_t rows = 0;
    for (size_t at = 0; (at = output.find("0x2", at)) != std::string::npos; ++at) {
      ASSERT_EQ(output.substr(at, 7), format_address(0x20000 + rows++));
    }
    EXPECT_EQ(rows, kRows - 7);
  }
  EXPECT_EQ(nlohmann::json::parse(written(result, kJson))["tables"][0]["rows"].size(), kRows - 7);
  EXPECT_THAT(written(result, kText), HasSubstr("  7  (7 more)\n"));
}

TEST(Report, WeightIsAHistogramAndRowsHavePercentiles) {
  test::MadeRecording made = hardware_recording();
  for (uint64_t latency = 1; latency <= 100; ++latency)
    made.samples.push_back(load_of(0x20000, latency));
  EXPECT_THAT(first_labels(report_of(made, "weight")),
              ElementsAre("64-127", "32-63", "16-31", "8-15", "4-7", "2-3", "1"));
  const Row row = report_of(made, "dso_daddr").tables[0].rows[0];
  EXPECT_EQ(row.mean_latency(), 50.5);
  EXPECT_EQ(row.latencies.percentile(50), 50);
  EXPECT_EQ(row.latencies.percentile(99), 99);
}

TEST(Report, LatenciesCountAsMuchAsTheirPeriods) {
  test::MadeRecording made = hardware_recording();
  // A short start that was sampled densely, and then nine times as long a stretch.
  made.samples.assign(100, load_of(0x20000, 10, 100));
  made.samples.insert(made.samples.end(), 9, load_of(0x20000, 300, 10'000));
  made.samples.push_back(load_of(0x18000, 70, 5000));
  const Report report = report_of(made, "object");
  const Row row = report.tables[0].rows[0];
  EXPECT_EQ(row.mean_latency(), 271);
  EXPECT_EQ(row.latencies.percentile(10), 10);
  EXPECT_EQ(row.latencies.percentile(50), 300);
  EXPECT_EQ(row.latencies.samples(), 109);
  EXPECT_NEAR(row.latencies.effective_samples(), 11.1, 0.01);
  EXPECT_EQ(report.tables[0].rows[1].mean_latency(), 70);
}

TEST(Report, LinesAndPagesHaveTheSizesOfTheMachine) {
  test::MadeRecording made = hardware_recording();
  made.samples = {load_of(0x21040, 1)};
  EXPECT_THAT(report_of(made, "dcacheline,page").tables[0].rows[0].identities,
              test::labelled("0x21040", "0x21000"));
  made.metadata.run.machine.stated_line_bytes = 128;
  made.metadata.run.machine.stated_page_bytes = 0x10000;
  EXPECT_THAT(report_of(made, "dcacheline,page").tables[0].rows[0].identities,
              test::labelled("0x21000", "0x20000"));
}

TEST(Report, FiltersMatchWholeLabelsOrGlobs) {
  test::MadeRecording made = hardware_recording();
  made.samples = {load_of(0x18000, 80), load_of(0x20000, 70), load_of(0x20000, 5)};
  const auto where = [&](std::string_view condition, std::optional<MinimumWeight> least = {}) {
    return report_of(made, "object", {{parse_condition(condition)}, least}).samples;
  };
  EXPECT_EQ(where("object=[heap]"), 2);
  EXPECT_EQ(where("object=h"), 1);
  EXPECT_EQ(where("object=*h*"), 3);
  EXPECT_EQ(where(" object = [h??p] ", parse_minimum_weight("70cyc")), 1);
  EXPECT_THAT(test::error_of([&] { where("object=*", parse_minimum_weight("7ns")); }),
              HasSubstr("are in cyc"));
}

TEST(Report, SaysWhatWouldMeasureAKeyThatItCannotKnow) {
  test::MadeRecording made;
  made.samples = {load_of(1, 0)};
  const Report report = report_of(made, "weight,caller");
  EXPECT_THAT(report.tables[0].rows[0].identities, test::labelled("N/A", "N/A"));
  EXPECT_THAT(render::note_sentences(report),
              testing::UnorderedElementsAre(HasSubstr("PEBS"), HasSubstr("record -g")));
}

TEST(Report, WarnsOfLossesAboveOnePercent) {
  test::MadeRecording made;
  made.samples.resize(990);
  made.metadata.run.events[0].lost.ring = 10;
  EXPECT_THAT(shortfalls(made), testing::IsEmpty());
  made.metadata.run.events[0].lost.ring = 11;
  made.metadata.run.lost_side_band = 1;
  const std::vector<Shortfall> found = shortfalls(made);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(render::shortfall_warning(found[0]), HasSubstr("1.1% of its samples"));
  EXPECT_THAT(render::shortfall_warning(found[1]), HasSubstr("mapping"));
}

}  // namespace
}  // namespace memprof::query
