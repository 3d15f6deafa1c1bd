#include "model/data_source.h"

#include <gtest/gtest.h>

namespace memprof {
namespace {

TEST(DataSource, DecodesToPerfsWords) {
  struct Vector {
    uint64_t bits;
    const char* words;
  };
  for (const auto& [bits, words] : std::initializer_list<Vector>{
           {0x10268100142, "L1 hit|None|L1 or L2 hit|No"},
           {0x11868100242, "LFB/MAB hit|None|L1 or L2 hit|No"},
           {0x1066a800842, "L3 hit|HitM|L1 or L2 hit|Yes"},
           {0x10668080082, "L3 miss|N/A|L1 or L2 hit|No"},
           {0x11a50201042, "RAM hit|Hit|L2 miss|No"},
           {0x11a68501042, "RAM hit|None or Miss|L1 or L2 hit|No"},
           // Haswell's remote DRAM, which perf calls "Remote L3 hit".
           {0x12668202042, "Remote RAM hit|Hit|L1 or L2 hit|No"},
           {0x13a68100042, "Remote RAM hit|None|L1 or L2 hit|No"},
           {0x17668000042, "Remote Any cache hit|Fwd|L1 or L2 hit|No"},
           {0x13668800042, "Remote Any cache hit|HitM|L1 or L2 hit|No"},
           {0x10a68100042, "L2 MHB hit|None|L1 or L2 hit|No"},
           {0x48080144, "L1 hit|N/A|L2 hit|No"},
           {0x1e05080184, "L1 miss|N/A|N/A|N/A"},
           {0x83629808042, "Remote core, same node Any cache hit|HitM|L1 hit|N/A"},
           {0x05080021, "N/A|N/A|N/A|N/A"},
           {DataSource::kNothingKnown, "N/A|N/A|N/A|N/A"}}) {
    const DataSource source(bits);
    EXPECT_EQ(source.level_label() + "|" + source.snoop_label() + "|" + source.tlb_label() + "|" +
                  source.lock_label(),
              words);
    EXPECT_EQ(DataSource(bits & DataSource::kLevelBits).level_label(), source.level_label());
    EXPECT_EQ(DataSource(bits & DataSource::kSnoopBits).snoop_label(), source.snoop_label());
    EXPECT_EQ(DataSource(bits & DataSource::kTlbBits).tlb_label(), source.tlb_label());
  }
}

TEST(DataSource, NamesOperationsAndBlocks) {
  EXPECT_EQ(DataSource().operation_label(), "N/A");
  EXPECT_EQ(DataSource::decoded(Operation::kStore, false).operation_label(), "STORE");
  EXPECT_EQ(DataSource::decoded(Operation::kLoadStore, true).operation_label(), "LOAD+STORE");
  EXPECT_EQ(DataSource(1ULL << 40).blocked_label(), "N/A");
  EXPECT_EQ(DataSource(2ULL << 40).blocked_label(), "Data");
  EXPECT_EQ(DataSource(6ULL << 40).blocked_label(), "Data Addr");
}

TEST(DataSource, AnotherCoreOfTheNodeIsNotRemoteMemory) {
  EXPECT_TRUE(DataSource(0x13a68100042).remote());
  EXPECT_TRUE(DataSource(0x12668202042).remote());
  EXPECT_FALSE(DataSource(0x11a50201042).remote());
  EXPECT_FALSE(DataSource(0x83629808042).remote());
  EXPECT_FALSE(DataSource().knows_level());
}

}  // namespace
}  // namespace memprof
