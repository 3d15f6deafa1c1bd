#include <map>

#include <gmock/gmock.h>

#include "memprof/memprof.h"
#include "support/paths.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

v1::Recording open_shop(const TempDir& folder) {
  shop_recording().save(folder / "shop.data");
  return v1::Recording(folder / "shop.data");
}

TEST(Api, VisitingAndGroupingAgreeUnderEveryKey) {
  const TempDir folder;
  const v1::Recording recording = open_shop(folder);
  EXPECT_EQ(recording.source(), "timer");
  EXPECT_THAT(recording.warnings(), testing::IsEmpty());
  ASSERT_THAT(v1::key_names(), testing::Contains("field"));
  for (const std::string& key : v1::key_names()) {
    std::map<std::string, uint64_t> visited;
    recording.visit([&](const v1::Sample& sample) { visited[sample.label(key)] += sample.cost(); });
    const v1::Table table = recording.group_by(key).at(0);
    std::map<std::string, uint64_t> grouped;
    for (const v1::Row& row : table.rows) grouped[row.labels.at(0)] = row.cost;
    EXPECT_EQ(visited, grouped) << key;
    EXPECT_EQ(table.cost, 640'000U);
  }
}

TEST(Api, SamplesAreResolvedAndFiltered) {
  const TempDir folder;
  const v1::Recording recording = open_shop(folder);
  size_t count = 0;
  const auto check = [&](const v1::Sample& sample) {
    ++count;
    EXPECT_EQ(std::tuple(sample.event(), sample.unit(), sample.pid(), sample.tid(), sample.ip()),
              std::tuple("cpu-clock", "ns", 7U, 7U, 0x400120U));
    EXPECT_EQ(sample.address(), 0x10000000U);
    EXPECT_EQ(sample.latency(), 4U);
    EXPECT_EQ(sample.time_ns() / 8'000'000, 3U);
  };
  recording.visit(check, {"object=orders", "field=*::id"});
  EXPECT_EQ(count, 80U);
  recording.visit(
      [](const v1::Sample& sample) { EXPECT_FALSE(sample.address() || sample.latency()); },
      {"object=[no access]"});
  EXPECT_EQ(recording.group_by("field,srcline", {"object=orders"}).at(0).rows.at(0).share, 0.75);
}

TEST(Api, FailuresAreThePublicErrorAndAVisitorsOwnPassThrough) {
  const TempDir folder;
  const v1::Recording recording = open_shop(folder);
  EXPECT_THROW(v1::Recording(folder / "absent"), v1::Error);
  EXPECT_THROW(v1::Recording(folder.write("text", "not a recording at all")), v1::Error);
  EXPECT_THROW(recording.group_by("objcet"), v1::Error);
  EXPECT_THROW(recording.visit([](const v1::Sample&) {}, {"object"}), v1::Error);
  EXPECT_THROW(recording.visit([](const v1::Sample& sample) { sample.label("x"); }), v1::Error);
  EXPECT_THROW(recording.visit([](const v1::Sample&) { throw std::range_error("mine"); }),
               std::range_error);
}

}  // namespace
}  // namespace memprof::test
