#include "analysis/picture/picture.h"

#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "page/crowd.h"
#include "render/page/html_report.h"
#include "support/command.h"
#include "support/paths.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using analysis::HeatMap;
using testing::HasSubstr;

TEST(HeatMap, EqualsTheFinestNaiveMapThatFitsInAnyOrder) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<uint64_t> addresses(1 + random() % 400);
    const uint64_t spread = random() % 64;
    for (uint64_t& address : addresses) address = (random() >> spread) - (random() % 3 << 40);
    std::array maps = {HeatMap(2), HeatMap(2), HeatMap(2)};
    for (size_t i = 0; i < addresses.size(); ++i) {
      maps[random() % 5 / 2].add(addresses[i], i % HeatMap::kColumns, i);
    }
    (maps[2] += maps[0]) += maps[1];

    std::map<uint64_t, std::vector<uint64_t>> naive;
    for (unsigned shift = 2; naive.empty() || naive.size() > HeatMap::kMaxRows; ++shift) {
      naive.clear();
      for (size_t i = 0; i < addresses.size(); ++i) {
        auto& row =
            naive.try_emplace(addresses[i] >> shift << shift, HeatMap::kColumns).first->second;
        row[i % HeatMap::kColumns] += i;
      }
    }
    ASSERT_TRUE(maps[2].rows() == std::vector<HeatMap::Row>(naive.begin(), naive.end())) << round;
  }
}

TEST(Picture, KeepsEveryCostAndABoundedSizeWhenNamesOverflow) {
  const profile::Profile profile = crowded_profile(200'000);
  const analysis::Picture picture = analysis::build_picture({&profile, 1}, {});
  const analysis::EventPicture& event = picture.events.at(0);
  const auto sum = [](const analysis::SliceSums& all) {
    return std::reduce(all.begin(), all.end());
  };
  uint64_t cost = 0;
  uint64_t with_latency = 0;
  for (const auto& leaf : event.leaves) cost += sum(leaf.cost);
  for (const auto& detail : event.details) {
    for (const auto& [cell, sums] : detail.latencies) with_latency += sum(sums.samples);
  }
  EXPECT_EQ(cost, picture.report.tables[0].totals.cost);
  EXPECT_EQ(with_latency, 200'000U);
  EXPECT_TRUE(event.objects.back().identity.empty());
  EXPECT_TRUE(event.levels.back().empty());
  const render::SourceText source = {std::vector(100'000, std::string(300, 'x'))};
  const std::string page = render::report_html(
      {&profile, 1}, picture, {}, analysis::Consultation({&profile, 1}, {}),
      [&](const std::string& /*path*/) -> const render::SourceText& { return source; });
  EXPECT_LT(page.size(), 5'000'000U);
}

TEST(Page, IsTheSameFromAnyNumberOfThreads) {
  const TempDir folder;
  MadeRecording made = shop_recording();
  for (size_t i = 0; i < 200'000; ++i) made.samples.push_back(made.samples[i * 7 % 640]);
  made.save(folder / "memprof.data");
  const auto page = [&](const std::string& threads) {
    return run({"env", "MEMPROF_THREADS=" + threads, memprof_path(), "report", "--format", "html"},
               folder.path())
        .out;
  };
  const std::string alone = page("1");
  EXPECT_TRUE(alone.find("Order::price") != std::string::npos);
  EXPECT_TRUE(alone == page("5"));
}

TEST(Page, RefusesOptionsThatItWouldIgnore) {
  const Outcome outcome = run_memprof({"report", "--format", "html", "--sort", "sym"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("leave out --sort"));
}

}  // namespace
}  // namespace memprof::test
