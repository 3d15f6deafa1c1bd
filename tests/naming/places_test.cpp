// Finding fields and laying out structs, on types that are made by hand.

#include <random>

#include <gmock/gmock.h>

#include "analysis/layout/layout.h"
#include "naming/fields.h"

namespace memprof::test {
namespace {

using Kind = Type::Kind;

enum : TypeId {
  kLong = 1,
  kChar,
  kPair,
  kPairs,
  kBytes,
  kLongs,
  kStdArray,
  kAtomic,
  kStats,
  kMutex,
  kAccount
};

Names sample_types() {
  return {.types = {
              {Kind::kScalar, "long", 8, 8},
              {Kind::kScalar, "char", 1, 1},
              {Kind::kStruct, "Pair", 16, 8, 0, {{"key", kLong, 0}, {"value", kLong, 8}}},
              {Kind::kArray, "Pair[4]", 64, 8, kPair},
              {Kind::kArray, "char[64]", 64, 1, kChar},
              {Kind::kArray, "long[8]", 64, 8, kLong},
              {Kind::kStruct, "std::array<long, 8>", 64, 8, 0, {{"_M_elems", kLongs, 0}}},
              {Kind::kStruct, "std::atomic<long>", 8, 8, 0, {{"_M_i", kLong, 0}}},
              {Kind::kStruct,
               "Stats",
               80,
               8,
               0,
               {{"flag", kChar, 0}, {"hits", kAtomic, 8}, {"pairs", kPairs, 16}}},
              {Kind::kUnion,
               "pthread_mutex_t",
               64,
               8,
               0,
               {{"__size", kBytes, 0}, {"__align", kLong, 0}}},
              {Kind::kStruct, "Account", 72, 8, 0, {{"balance", kLong, 0}, {"mutex", kMutex, 8}}},
          }};
}

std::string field_of_global(TypeId type, uint64_t offset, const CodePoint& code = {},
                            bool is_exact = true) {
  const Names names = sample_types();
  const Symbol symbol{.type = type};
  return field_label(names,
                     naming::locate_field(names, {&code, &symbol, nullptr, offset, 0, is_exact}));
}

TEST(Fields, AreNamedAsTheirUserWouldNameThem) {
  EXPECT_EQ(field_of_global(kPairs, 40), "Pair::value");
  EXPECT_EQ(field_of_global(kStats, 56), "Stats::pairs[].value");
  EXPECT_EQ(field_of_global(kStats, 8), "Stats::hits");
  EXPECT_EQ(field_of_global(kStats, 3), "Stats");
  EXPECT_EQ(field_of_global(kAccount, 8), "Account::mutex");
  EXPECT_EQ(field_of_global(kMutex, 0), "pthread_mutex_t");
  EXPECT_EQ(field_of_global(kStdArray, 24), "long");
  EXPECT_EQ(field_of_global(kAtomic, 0), "std::atomic<long>");
}

TEST(Fields, ComeFromTheBetterEvidence) {
  const CodePoint by_pair{.data_type = kPair, .data_offset = 8};
  EXPECT_EQ(field_of_global(kStats, 24, by_pair), "Stats::pairs[].value");
  EXPECT_EQ(field_of_global(kBytes, 24, by_pair), "Pair::value");
  EXPECT_EQ(field_of_global(kPairs, 8, {.data_type = kLong}), "Pair::value");
  EXPECT_EQ(field_of_global(kPairs, 0, by_pair, false), "Pair::value");
  EXPECT_EQ(field_of_global(kPairs, 0, {}, false), "Pair");
}

TEST(Fields, AreUnknownInABlockOfAnotherSize) {
  const Site site{.type = kPair};
  const auto type_in = [&](uint64_t size) {
    return naming::locate_field(sample_types(), {.site = &site, .offset = 16, .block_size = size})
        .type;
  };
  EXPECT_EQ(type_in(32), kPair);
  EXPECT_EQ(type_in(40), 0);
}

TEST(Layout, CountsAStructWithinAnotherAndLeavesAGoodOrderAlone) {
  const Names names = sample_types();
  const std::vector<analysis::PlaceCost> costs = {
      {{&names, {kStats, 24}}, 1, 10},
      {{&names, {kPair, 0}}, 1, 5},
      {{&names, {kStats, 8}}, 1, 100},
      {{&names, {kPair, naming::TypedOffset::kAnywhere}}, 1, 1}};
  const analysis::Layout layout = analysis::layout_of({}, names, *names.type(kPair), costs);
  EXPECT_EQ(layout.cost, 16);
  EXPECT_EQ(layout.fields.at(0).cost, 5);
  EXPECT_EQ(layout.fields.at(1).cost, 10);
  EXPECT_FALSE(layout.better);
}

TEST(Layout, StaysWithinItsCostOnBrokenTypes) {
  std::mt19937_64 random(1);
  const auto wild = [&] { return random() % 4 == 0 ? random() : random() % 20; };
  const auto small = [&] { return static_cast<uint32_t>(random() % 8); };
  for (int round = 0; round < 3000; ++round) {
    Names names;
    names.types.resize(6);
    for (Type& type : names.types) {
      type = {static_cast<Kind>(small()), "T", wild(), static_cast<uint32_t>(wild()), small()};
      type.members.resize(small());
      for (Member& member : type.members) {
        member = {
            "m",         small(), wild(), static_cast<uint32_t>(wild()), small() / 7 * small(),
            small() == 0};
      }
    }
    const Site site{.type = small()};
    const CodePoint code{.data_type = small(), .data_offset = wild()};
    const auto place = naming::locate_field(names, {&code, nullptr, &site, wild(), wild()});
    EXPECT_EQ(field_label(names, place).empty(), place.type == 0);
    const std::vector<analysis::PlaceCost> costs = {{{&names, place}, 1, 7}};
    EXPECT_LE(analysis::layout_of({}, names, names.types[0], costs).cost, 7);
  }
}

}  // namespace
}  // namespace memprof::test
