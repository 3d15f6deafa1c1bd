#include "spaces/address_spaces.h"

#include <sys/mman.h>

#include <map>
#include <random>

#include <gtest/gtest.h>

#include "support/made_recording.h"

namespace memprof::spaces {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint32_t kApp = 7;

class AddressSpacesTest : public testing::Test {
 protected:
  const NamedRegion& region_at(uint64_t address, uint64_t time_ns = 1000, uint32_t pid = kApp) {
    spaces_.emplace(made.metadata);
    return Locator(*spaces_).find(pid, time_ns, address, false);
  }
  std::string name_at(uint64_t address, uint64_t time_ns = 1000, uint32_t pid = kApp) {
    const uint32_t name = region_at(address, time_ns, pid).name;
    return spaces_->text(name);
  }

  test::MadeRecording made;

 private:
  std::optional<AddressSpaces> spaces_;
};

TEST_F(AddressSpacesTest, AgreesWithAPageTableReplayedToEachMoment) {
  using Pages = std::map<uint32_t, std::map<uint64_t, std::string>>;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    std::mt19937_64 random(seed);
    made = {};
    std::vector<Pages> history(1);
    for (uint64_t time_ns = 1; time_ns < 80; ++time_ns) {
      Pages pages = history.back();
      const auto pid = static_cast<uint32_t>(1 + random() % 4);
      if (const uint64_t dice = random() % 12; dice == 0) {
        made.metadata.tasks.push_back({TaskEvent::Kind::kExec, time_ns, pid, pid});
        pages[pid].clear();
      } else if (dice == 1) {
        const uint32_t parent = pid % 4 + 1;
        made.metadata.tasks.push_back({TaskEvent::Kind::kFork, time_ns, pid, pid, parent, parent});
        pages[pid] = pages[parent];
      } else {
        const uint64_t first = random() % 30;
        const uint64_t end = first + 1 + random() % 10;
        const std::string name = dice < 5 ? "" : "file" + std::to_string(time_ns);
        made.map(pid, first * kPage, end * kPage, name, time_ns);
        for (uint64_t page = first; page < end; ++page) pages[pid][page] = name;
      }
      history.push_back(pages);
    }
    const AddressSpaces spaces(made.metadata);
    Locator locator(spaces);
    for (int query = 0; query < 3000; ++query) {
      const uint64_t time_ns = random() % history.size();
      const auto pid = static_cast<uint32_t>(1 + random() % 4);
      const uint64_t address = random() % (42 * kPage);
      const std::string& expected = history[time_ns][pid][address / kPage];
      ASSERT_EQ(spaces.text(locator.find(pid, time_ns, address, false).name),
                expected.empty() ? "[unknown]" : expected)
          << "seed " << seed;
    }
  }
}

TEST_F(AddressSpacesTest, AllOfBssBelongsToItsFileAndNoMore) {
  made.metadata.names.modules = {{.file = {"/app"},
                                  .segments = {{0, 0, 0x1100, 0x1100, PROT_READ | PROT_EXEC},
                                               {0x2100, 0x1100, 0x100, 0x5000, PROT_WRITE}}}};
  made.map(kApp, 0x10000, 0x18000, "/app", 1).protection = PROT_READ | PROT_EXEC;
  made.map(kApp, 0x12000, 0x13000, "/app", 2).file_offset = 0x1000;
  made.map(kApp, 0x13000, 0x20000, "//anon", 3);
  EXPECT_EQ(region_at(0x12100).bias, 0x10000);
  EXPECT_EQ(region_at(0x17000).bias, 0x10000);
  EXPECT_EQ(name_at(0x17000), "app");
  EXPECT_EQ(name_at(0x18000), "anon");
}

class LibraryWithBss : public AddressSpacesTest {
 protected:
  /// Its data is at 0x11000, and its .bss at [0x13000, 0x20000).
  void SetUp() override {
    made.metadata.names.modules = {{.file = {"/lib.so"},
                                    .segments = {{0, 0, 0x1000, 0x1000, PROT_READ | PROT_EXEC},
                                                 {0x1000, 0x1000, 0x1800, 0xf000, PROT_WRITE}}}};
    made.map(kApp, 0x10000, 0x20000, "/lib.so", 1).protection = PROT_READ | PROT_EXEC;
    made.map(kApp, 0x11000, 0x13000, "/lib.so", 2).file_offset = 0x1000;
    made.map(kApp, 0x13000, 0x20000, "//anon", 3);
  }
};

TEST_F(LibraryWithBss, LendsNoNameToMemoryThatTakesItsPlace) {
  for (const uint64_t start : {0x12000, 0x14000, 0x1e000}) {
    for (const uint32_t protection : {PROT_NONE, PROT_READ | PROT_WRITE}) {
      made.map(kApp, start, 0x20000, "//anon", 10).protection = protection;
      EXPECT_EQ(name_at(0x1f000, 9), "lib.so");
      EXPECT_EQ(name_at(0x1f000, 10), "anon") << start;
      made.metadata.mappings.pop_back();
    }
  }
}

TEST_F(LibraryWithBss, KeepsItThroughMprotectAndInPieces) {
  made.map(kApp, 0x15000, 0x16000, "//anon", 4).protection = PROT_READ;
  EXPECT_EQ(name_at(0x15000), "lib.so");
  made.map(kApp, 0x13000, 0x18000, "//anon", 5);
  made.map(kApp, 0x18000, 0x20000, "//anon", 5);
  EXPECT_EQ(name_at(0x19000), "lib.so");
}

TEST_F(AddressSpacesTest, WithoutTheBinaryBssIsWhatFollowsItsDataAtOnce) {
  made.map(kApp, 0x10000, 0x11000, "/lib.so", 1);
  made.map(kApp, 0x11000, 0x14000, "//anon", 2);
  made.map(kApp, 0x11000, 0x18000, "//anon", 3);
  EXPECT_EQ(name_at(0x13000), "lib.so");
  EXPECT_EQ(name_at(0x15000), "anon");
}

TEST_F(AddressSpacesTest, AnonymousMappingsStayApartWhenTheKernelMergesThem) {
  made.map(kApp, 0x20000, 0x30000, "//anon", 1);
  made.map(kApp, 0x18000, 0x30000, "//anon", 2);
  EXPECT_EQ(region_at(0x20000).ordinal, 1);
  EXPECT_EQ(region_at(0x1f000).ordinal, 2);
}

TEST_F(AddressSpacesTest, AReservationStaysOneObjectAsItIsOpenedUp) {
  made.map(kApp, 0x20000, 0x90000, "//anon", 1).protection = PROT_NONE;
  made.map(kApp, 0x20000, 0x30000, "//anon", 2);
  made.map(kApp, 0x20000, 0x40000, "//anon", 3);
  EXPECT_EQ(region_at(0x38000).ordinal, 1);
}

TEST_F(AddressSpacesTest, TheFirstStretchOfTheHeapIsTheHeap) {
  made.map(kApp, 0x20000, 0x30000, "//anon", 1);
  made.map(kApp, 0x20000, 0x40000, "[heap]", 5);
  EXPECT_EQ(name_at(0x20000, 2), "[heap]");
}

TEST_F(AddressSpacesTest, TheFaultThatGrowsTheStackIsInTheStack) {
  made.map(kApp, 0x20000, 0x30000, "[stack]", 1);
  made.map(kApp, 0x1f000, 0x30000, "[stack]", 5);
  EXPECT_EQ(name_at(0x1f800, 4), "[stack]");
}

TEST_F(AddressSpacesTest, NamesTheKernelsAddresses) {
  made.map(kKernelPid, 0xffffffff81000000, 0xffffffff82000000, "[kernel.kallsyms]_text");
  made.map(kKernelPid, 0xffffffffc0000000, 0xffffffffc0010000, "/lib/modules/snd-pcm.ko.zst");
  EXPECT_EQ(name_at(0xffffffff81000010), "[kernel.kallsyms]");
  EXPECT_EQ(name_at(0xffffffffc0000010), "[snd_pcm]");
  EXPECT_EQ(name_at(0xffff888000000000), "[kernel]");
}

}  // namespace
}  // namespace memprof::spaces
