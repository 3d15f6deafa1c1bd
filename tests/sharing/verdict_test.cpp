#include <functional>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "analysis/layout/report.h"
#include "analysis/sharing/placement.h"
#include "analysis/sharing/sharing.h"
#include "base/text.h"
#include "formats/open.h"
#include "render/wording/sharing.h"
#include "support/identities.h"
#include "support/made_recording.h"
#include "support/paths.h"
#include "support/perf_files.h"

namespace memprof::analysis {
namespace {

using testing::HasSubstr;
using Conclusion = Sharing::Conclusion;

constexpr uint64_t kStats = 0x10000;
constexpr uint64_t kPeriodNs = 1'000'000;

/// Two threads on two CPUs that take turns at the two fields of `stats`, until `adjust` says
/// otherwise.
test::MadeRecording duel(const std::function<void(Sample&, uint64_t lane)>& adjust,
                         uint64_t samples = 400) {
  test::MadeRecording made;
  for (const uint32_t pid : {1, 2}) made.map(pid, kStats, kStats + 0x1000, "/app");
  made.metadata.names.types = {
      {.name = "long", .size = 8},
      {Type::Kind::kStruct, "Stats", 16, 8, 0, {{"hits", 1, 0}, {"misses", 1, 8}}}};
  made.metadata.names.modules = {
      {.file = {"/app"}, .symbols = {{Symbol::Kind::kObject, kStats, 16, "stats", 2}}}};
  for (uint64_t i = 0; i < samples; ++i) {
    const uint64_t lane = i % 2;
    made.samples.push_back({.time_ns = i * kPeriodNs / 2,
                            .pid = 1,
                            .tid = 10 + lane,
                            .cpu = lane,
                            .flags = kHasAddress,
                            .addr = kStats + 8 * lane,
                            .period = kPeriodNs,
                            .data_src = DataSource::decoded(Operation::kStore, false).bits(),
                            .width = 8});
    adjust(made.samples.back(), lane);
  }
  return made;
}

Sharing sharing_of(const test::MadeRecording& made, uint32_t line_bytes = 64) {
  const profile::Profile profile = made.profile();
  return find_sharing({&profile, 1}, {{}, line_bytes});
}

void make_load(Sample& sample, uint64_t /*lane*/) {
  sample.data_src = DataSource::decoded(Operation::kLoad, false).bits();
}

TEST(Sharing, NamesTheFieldsToSeparate) {
  const ContendedLine line = sharing_of(duel([](Sample&, uint64_t) {})).lines.at(0);
  EXPECT_EQ(line.verdict, SharingVerdict::kFalseSharing);
  EXPECT_EQ(line.object.label(), "stats");
  EXPECT_EQ(line.share, 1);
  EXPECT_EQ(render::remedy_sentences(line, 64),
            "Separate Stats::hits from Stats::misses: declare Stats::misses alignas(64).");
  EXPECT_THAT(line.fields_to_separate(), test::labelled("Stats::hits", "Stats::misses"));
}

TEST(Sharing, MarksTheFieldsOfAStructAtAnyDepth) {
  test::MadeRecording made = duel([](Sample& sample, uint64_t) { sample.addr += 80; });
  std::vector<Type>& types = made.metadata.names.types;
  types.push_back({Type::Kind::kArray, "Stats[2]", 32, 8, 2});
  types.push_back({Type::Kind::kStruct, "Server", 96, 8, 0, {{"id", 1, 0}, {"stats", 3, 64}}});
  made.metadata.names.modules[0].symbols = {{Symbol::Kind::kObject, kStats, 96, "server", 4}};
  const profile::Profile profile = made.profile();
  const auto marks = [&](std::string_view type) {
    std::vector<bool> marked;
    const LayoutReport report = build_layouts({&profile, 1}, {}, {}, type, 1);
    for (const auto& field : report.layouts.at(0).at(0).fields) {
      marked.push_back(field.is_falsely_shared);
    }
    return marked;
  };
  EXPECT_THAT(marks("Stats"), testing::ElementsAre(true, true));
  EXPECT_THAT(marks("Server"), testing::ElementsAre(false, true));
}

TEST(Sharing, TheSameBytesAreTrueSharing) {
  const ContendedLine line =
      sharing_of(duel([](Sample& one, uint64_t) { one.addr = kStats; })).lines.at(0);
  EXPECT_EQ(line.verdict, SharingVerdict::kTrueSharing);
  EXPECT_THAT(render::remedy_sentences(line, 64), HasSubstr("2 threads use the data Stats::hits"));
}

TEST(Sharing, EachReadingWhatTheOtherWritesIsBoth) {
  const Sharing sharing = sharing_of(duel([](Sample& one, uint64_t lane) {
    if (one.time_ns / kPeriodNs % 4 != 0) return;
    one.addr ^= 8;
    make_load(one, lane);
  }));
  EXPECT_EQ(sharing.lines.at(0).verdict, SharingVerdict::kBoth);
}

/// Both threads update `misses`, but one in `spacing` of their samples is a load of `hits`.
test::MadeRecording reads_beside_an_atomic(uint64_t spacing) {
  return duel(
      [=](Sample& one, uint64_t /*lane*/) {
        const bool reads = one.time_ns / kPeriodNs % spacing == 0;
        one.addr = kStats + (reads ? 0 : 8);
        one.data_src =
            DataSource::decoded(reads ? Operation::kLoad : Operation::kStore, !reads).bits();
      },
      2000);
}

TEST(Sharing, ReadOnlyDataThatWaitsBesideAnAtomicIsBoth) {
  const ContendedLine line = sharing_of(reads_beside_an_atomic(5)).lines.at(0);
  EXPECT_EQ(line.verdict, SharingVerdict::kBoth);
  EXPECT_EQ(line.remedies.at(0).kind, Remedy::Kind::kSeparateFields);
  EXPECT_EQ(line.remedies.at(1).kind, Remedy::Kind::kUnshareAtomic);
  EXPECT_THAT(line.fields_to_separate(), test::labelled("Stats::hits", "Stats::misses"));
  EXPECT_THAT(render::remedy_sentences(line, 64), Not(HasSubstr("Padding cannot help")));
}

TEST(Sharing, DataThatArrivesWithTheAtomicIsNotWorthMoving) {
  EXPECT_EQ(sharing_of(reads_beside_an_atomic(40)).lines.at(0).verdict,
            SharingVerdict::kTrueSharing);
}

TEST(Sharing, TheReadOnlyPartOfAMutexIsNotWorthMoving) {
  test::MadeRecording made = reads_beside_an_atomic(5);
  made.metadata.names.modules[0].symbols.push_back(
      {Symbol::Kind::kFunction, kStats + 0x100, 16, "pthread_mutex_lock"});
  for (Sample& sample : made.samples) sample.ip = kStats + 0x100;
  const ContendedLine line = sharing_of(made).lines.at(0);
  EXPECT_EQ(line.verdict, SharingVerdict::kTrueSharing);
  EXPECT_EQ(line.remedies.at(0).kind, Remedy::Kind::kRelieveLock);
}

TEST(Sharing, LookAlikesAreNoContention) {
  const std::map<std::string, std::function<void(Sample&, uint64_t)>> cases = {
      {"read only", make_load},
      {"handed over", [](Sample& one, uint64_t lane) { one.time_ns += lane * 200 * kPeriodNs; }},
      {"a new block each time", [](Sample& one, uint64_t) { one.block_serial = one.time_ns; }},
      {"an allocator between blocks",
       [](Sample& one, uint64_t lane) { one.block_serial = lane * one.time_ns; }},
      {"different processes", [](Sample& one, uint64_t lane) { one.pid += lane; }},
      {"the next line", [](Sample& one, uint64_t lane) { one.addr += 64 * lane; }}};
  for (const auto& [name, adjust] : cases) {
    EXPECT_EQ(sharing_of(duel(adjust)).conclusion, Conclusion::kNoContention) << name;
  }
  EXPECT_EQ(sharing_of(duel(cases.at("the next line")), 128).conclusion, Conclusion::kContended);
  const auto beside_a_block = [](Sample& one, uint64_t lane) { one.block_serial = lane; };
  EXPECT_EQ(sharing_of(duel(beside_a_block)).conclusion, Conclusion::kContended);
}

TEST(Sharing, SharedMemoryIsOneLineWhateverItsAddresses) {
  test::MadeRecording made = duel([](Sample& one, uint64_t lane) {
    one.pid += lane;
    one.addr += 0x100000 << lane;
  });
  for (const uint32_t lane : {0, 1}) {
    const uint64_t start = kStats + (0x100000 << lane);
    Mapping& mapping = made.map(1 + lane, start, start + 0x1000, "/dev/shm/board");
    mapping.shared = true;
    mapping.file.inode = 5;
  }
  EXPECT_EQ(sharing_of(made).lines.at(0).verdict, SharingVerdict::kFalseSharing);
}

TEST(Sharing, SaysWhenItCannotTell) {
  EXPECT_EQ(sharing_of(duel([](Sample& one, uint64_t) { one.tid = 1; })).conclusion,
            Conclusion::kSingleThread);
  EXPECT_EQ(sharing_of(duel([](Sample& one, uint64_t) { one.cpu = 0; })).conclusion,
            Conclusion::kCannotTell);
  EXPECT_EQ(sharing_of(duel([](Sample&, uint64_t) {}, 6)).conclusion, Conclusion::kTooFewSamples);
}

TEST(Sharing, SplitsEachObjectsCostByNode) {
  constexpr uint64_t kLocalMemory = 0x11a50201042;
  constexpr uint64_t kRemoteMemory = 0x13a68100042;
  test::MadeRecording made = duel([](Sample& one, uint64_t lane) {
    one.data_src = lane == 0 ? kLocalMemory : kRemoteMemory;
    one.latency = 100 + 200 * lane;
    one.period = 1;
  });
  made.metadata.run.events = {{.name = "loads",
                               .source = Source::kPebs,
                               .latency_unit = LatencyUnit::kCycles,
                               .has_addresses = true}};
  made.metadata.run.machine.nodes = {{0, {0}}, {1, {1}}};
  const profile::Profile profile = made.profile();
  const ObjectLocality stats = object_localities({&profile, 1}, {}).at(0);
  EXPECT_EQ(stats.local_cost, 200 * 100);
  EXPECT_EQ(stats.remote_cost, 200 * 300);
  EXPECT_EQ(query::build_report({&profile, 1}, {query::parse_keys("node")})
                .tables[0]
                .rows[0]
                .identities[0]
                .label(),
            "1");
}

TEST(Sharing, LinesThatAreNotNamedKeepTheirVerdictsWithAnyNumberOfThreads) {
  // Each stretch of samples is on one of eight lines. The odd ones are truly shared.
  const auto spread = [](Sample& sample, uint64_t lane) {
    const uint64_t line = sample.time_ns / (100 * kPeriodNs) % 8;
    sample.addr = kStats + 64 * line + (line % 2 == 0 ? 8 * lane : 0);
    sample.period += line;
  };
  const profile::Profile profile = duel(spread, 16'000).profile();
  for (const char* threads : {"1", "3"}) {
    ::setenv("MEMPROF_THREADS", threads, 1);
    const Sharing sharing = find_sharing({&profile, 1}, {.named_lines = 3});
    ASSERT_EQ(sharing.lines.size(), 8);
    for (size_t rank = 0; rank < 8; ++rank) {
      const ContendedLine& line = sharing.lines[rank];
      EXPECT_EQ(line.address, kStats + 64 * (7 - rank));
      EXPECT_EQ(verdict_name(line.verdict), rank % 2 == 0 ? "true-sharing" : "false-sharing");
      EXPECT_EQ(line.remedies.empty(), rank >= 3);
    }
  }
  ::unsetenv("MEMPROF_THREADS");
}

TEST(Sharing, WithoutSourceAUseHasNoField) {
  const profile::Profile profile = duel([](Sample&, uint64_t) {}).profile();
  const ContendedLine line = find_sharing({&profile, 1}, {.with_source = false}).lines.at(0);
  EXPECT_EQ(line.verdict, SharingVerdict::kFalseSharing);
  EXPECT_EQ(line.uses.at(0).object.label(), "stats");
  EXPECT_EQ(line.uses.at(0).field.label(), "");
}

TEST(Sharing, CountsTheHitmsThatPerfCounts) {
  SKIP_WITHOUT_SHARED();
  size_t files = 0;
  for (const auto& entry : test::read_tsv(test::shared_path("recordings/catalog.tsv"))) {
    const std::string& file = entry[0];
    if (!file.starts_with("mem-")) continue;
    ++files;
    const profile::Profile profile(formats::open_recording(test::shared_path("recordings/" + file)),
                                   file, naming::Detail::kSegments);
    const Sharing sharing = find_sharing({&profile, 1}, {});
    EXPECT_EQ(std::to_string(sharing.hitm.value().local), entry[3]) << file;
    EXPECT_EQ(std::to_string(sharing.hitm.value().remote), entry[4]) << file;
    std::vector<std::string> ours;
    ours.reserve(sharing.lines.size());
    for (const ContendedLine& line : sharing.lines) {
      ours.push_back(fmt::format("{:#x} {} {}", line.address, line.hitm.local, line.hitm.remote));
    }
    std::vector<std::string> perfs;
    for (const auto& line : test::read_tsv(test::shared_path("recordings/c2c-lines.tsv"))) {
      if (line[0] != file) continue;
      perfs.push_back(fmt::format("{} {} {}", line[1], line[2], line[3]));
    }
    EXPECT_THAT(ours, testing::UnorderedElementsAreArray(perfs)) << file;
  }
  EXPECT_EQ(files, 4);
}

}  // namespace
}  // namespace memprof::analysis
