#include <gmock/gmock.h>

#include "base/file.h"
#include "perf/abi/spe_samples.h"
#include "support/paths.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

using perf::SpeCore;
using perf::SpeRecord;
using testing::ElementsAre;
using namespace std::string_literals;

constexpr SpeRecord kFullRecord = {0x401000, 0x600040, 0x8000040, 777, kSpeRamLoad, 14, 42, 0, 300};

std::vector<SpeRecord> records_of(perf::SpeReader&& reader, uint64_t damaged = 0) {
  std::vector<SpeRecord> records;
  for (SpeRecord record; reader.next(record);) records.push_back(record);
  EXPECT_EQ(reader.damaged(), damaged);
  return records;
}

std::string meaning(SpeCore core, std::optional<uint64_t> source, uint64_t events = 2,
                    uint8_t access = 0) {
  const DataSource known(
      perf::spe_sample({.pc = 4, .events = events, .source = source, .access = access}, core)
          ->data_src);
  return known.level_label() + "," + known.snoop_label() + (known.remote() ? ",remote" : "") +
         (known.peer() ? ",peer" : "") + (known.local_hitm() || known.remote_hitm() ? ",hitm" : "");
}

TEST(SpePackets, RealExcerptsGiveWhatPerfReadsInThem) {
  SKIP_WITHOUT_SHARED();
  const auto kernel = records_of({*read_file(shared_path("arm/spe-kernel-load-branch.raw")), 0});
  ASSERT_EQ(kernel.size(), 2U);
  EXPECT_EQ(kernel[0].context, 24448U);
  const Sample load = perf::spe_sample(kernel[0], SpeCore::kArm).value();
  EXPECT_EQ(load.ip, 0xffffba66eda1c2d0);
  EXPECT_EQ(load.addr, 0xffff0e3703096b28);
  EXPECT_EQ(load.latency, 12U);
  EXPECT_EQ(load.flags, kKernelMode | kExactIp | kHasAddress);
  EXPECT_EQ(DataSource(load.data_src).level_label(), "L1 hit");
  EXPECT_FALSE(perf::spe_sample(kernel[1], SpeCore::kArm));

  EXPECT_THAT(records_of({*read_file(shared_path("arm/spe-branch-end.raw")), 0}),
              ElementsAre(SpeRecord{.pc = 0x80007ffdbf2143e0, .events = 2, .latency = 40}));
}

TEST(SpePackets, LongFormsAlignmentAndUnknownPacketsArePassedOver) {
  const std::string bytes =
      "\x20\x98\x07\0"s       // The total latency, in the long form.
      "\x21\x98\x09\0"        // Counter 8.
      "\x22\0\xb0\xb0\xb0"    // Up to a multiple of 8, in a ring that is at 3.
      "\xb4\1\1\1\1\1\1\1\1"  // An earlier branch.
      "\x7f\1\1\1\1\1\1\1\1"  // Of no kind yet.
      "\x53\x0e\0\x49\x01\x01";
  EXPECT_THAT(records_of({bytes, 3}),
              ElementsAre(SpeRecord{.source = 14, .access = 1, .latency = 7}));
}

TEST(SpePackets, NothingOfABrokenRecordReachesTheNext) {
  const SpeRecord plain = {.pc = 8, .ticks = 9, .access = 1};
  const std::string whole = spe_bytes(kFullRecord);
  for (uint64_t cut = 1; cut < whole.size(); ++cut) {
    const std::string bytes =
        whole + whole.substr(0, cut) + std::string(64 - cut, '\0') + spe_bytes(plain);
    const std::array cuts = {uint64_t{5}, 1064 + cut};
    EXPECT_THAT(records_of({bytes, 1000, cuts}), ElementsAre(kFullRecord, plain)) << cut;
  }
  // Nor when the kernel's word of it was lost.
  EXPECT_THAT(records_of({whole.substr(0, 55) + spe_bytes(plain), 0}, 1), ElementsAre(plain));
  EXPECT_THAT(records_of({whole.substr(0, 9) + std::string(5000, '\0') + whole, 0}, 1),
              ElementsAre(kFullRecord));
}

TEST(SpeSamples, TheCoreDecidesWhatASourceMeans) {
  EXPECT_EQ(perf::spe_core(0x414fd0c1), SpeCore::kArm);
  EXPECT_EQ(perf::spe_core(0x4e0f0100), SpeCore::kArm);
  EXPECT_EQ(perf::spe_core(0xc00fac40), SpeCore::kAmpereOne);
  EXPECT_EQ(perf::spe_core(0x480fd060), SpeCore::kHiSilicon);
  EXPECT_EQ(perf::spe_core(0x481fd010), SpeCore::kUnknown);

  EXPECT_EQ(meaning(SpeCore::kArm, 0), "L1 hit,None");
  EXPECT_EQ(meaning(SpeCore::kAmpereOne, 0), "L2 hit,Peer,peer");
  EXPECT_EQ(meaning(SpeCore::kAmpereOne, 7), "RAM hit,None");
  EXPECT_EQ(meaning(SpeCore::kHiSilicon, 5), "L3 hit,HitM,hitm");
  EXPECT_EQ(meaning(SpeCore::kHiSilicon, 7), "Remote Any cache hit,HitM,remote,hitm");
  EXPECT_EQ(meaning(SpeCore::kHiSilicon, 9), "Remote RAM hit,None,remote");
  EXPECT_EQ(meaning(SpeCore::kUnknown, 0), "N/A,N/A");
  EXPECT_EQ(meaning(SpeCore::kUnknown, 0, kSpeL1Hit, 1), "L1 hit,N/A");
  EXPECT_EQ(meaning(SpeCore::kUnknown, 0, 0x8001e), "L2 hit,N/A");
  EXPECT_EQ(meaning(SpeCore::kUnknown, 0, kSpeRamLoad | 0x400), "Remote L3 miss,N/A,remote");
}

TEST(SpeSamples, OnlyAtomicAndExclusiveAccessesAreLocked) {
  std::vector<int> locked;
  for (const uint8_t access :
       std::to_array<uint8_t>({0x00, 0x04, 0x05, 0x06, 0x0b, 0x12, 0x16, 0x0c, 0x25, 0x88})) {
    const Sample sample = perf::spe_sample({.pc = 4, .access = access}, SpeCore::kArm).value();
    if (DataSource(sample.data_src).locked()) locked.push_back(access);
    EXPECT_EQ(sample.flags, kExactIp);
  }
  EXPECT_THAT(locked, ElementsAre(0x06, 0x0b, 0x16));
}

}  // namespace
}  // namespace memprof::test
