// Every file here is generated. None was recorded on Arm hardware.

#include "base/file.h"

#include <zstd.h>

#include <map>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/cursor.h"
#include "formats/perf_data/layout.h"
#include "perf/plan/plan.h"
#include "support/error_of.h"
#include "support/perf_files.h"
#include "support/profiles.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string made_spe(const std::string& name) {
  return shared_path("arm/made-spe-" + name + ".data");
}

std::vector<Sample> samples_in_time(const Recording& recording) {
  std::vector<Sample> samples;
  for (const RawSample& raw : all_samples(recording)) samples.push_back(raw.sample);
  std::ranges::stable_sort(samples, {}, &Sample::time_ns);
  return samples;
}

/// In pipe mode, with a clock whose tick is a nanosecond.
class SpePipe {
 public:
  explicit SpePipe(bool monotonic = false) {
    append_bytes(bytes, uint64_t{16});
    perf_event_attr attr = perf::basic_attr(10, 1);
    attr.size = sizeof attr;
    attr.sample_period = 5000;
    attr.use_clockid = monotonic;
    append_bytes(bytes, perf_event_header{formats::kPerfAttrRecord, 0, 8 + sizeof attr});
    append_bytes(bytes, attr);
    words(formats::kPerfClockRecord, {0, 1, 0});
    words(formats::kPerfTraceInfoRecord, {4, 10, 0});
  }

  void words(uint32_t type, const std::vector<uint64_t>& body, uint16_t misc = 0) {
    append_bytes(bytes, perf_event_header{type, misc, static_cast<uint16_t>(8 + 8 * body.size())});
    for (const uint64_t word : body) append_bytes(bytes, word);
  }

  /// A record of the kernel's, while a thread of process 7 is on CPU 0.
  void seen(uint32_t type, uint64_t time_ns, uint64_t tid, std::vector<uint64_t> body = {},
            uint16_t misc = 0) {
    body.insert(body.end(), {7 | tid << 32, time_ns, 0, 0});
    words(type, body, misc);
  }

  void runs(uint64_t tid, uint64_t from_ns, uint64_t to_ns) {
    seen(PERF_RECORD_SWITCH, from_ns, tid);
    seen(PERF_RECORD_SWITCH, to_ns, tid, {}, PERF_RECORD_MISC_SWITCH_OUT);
  }

  void packets(uint64_t position, std::string data, uint64_t tid = 7, uint64_t cpu = 0) {
    data.resize((data.size() + 7) / 8 * 8);
    words(formats::kPerfTraceRecord, {data.size(), position, 0, tid << 32, cpu});
    bytes += data;
  }

  /// Compresses the records from `start` on.
  void compress(size_t start) {
    std::string packed(ZSTD_compressBound(bytes.size()), '\0');
    packed.resize(
        ZSTD_compress(packed.data(), packed.size(), &bytes[start], bytes.size() - start, 1));
    bytes.resize(start);
    append_bytes(bytes, perf_event_header{formats::kPerfCompressedRecord, 0,
                                          static_cast<uint16_t>(8 + packed.size())});
    bytes += packed;
  }

  std::unique_ptr<Recording> open() const { return open_perf_path(folder_.write("p", bytes)); }
  std::vector<uint64_t> column(uint64_t Sample::* field) const {
    std::vector<uint64_t> values;
    for (const Sample& sample : samples_in_time(*open())) values.push_back(sample.*field);
    return values;
  }

  std::string bytes = "PERFILE2";

 private:
  TempDir folder_;
};

std::string loads_at(std::initializer_list<uint64_t> times_ns,
                     std::optional<uint32_t> context = {}) {
  std::string bytes;
  for (const uint64_t time_ns : times_ns) {
    bytes += spe_bytes({0x401000, 0x600000, {}, time_ns, kSpeL1Hit, 0, context, 0, 9});
  }
  return bytes;
}

TEST(SpeFile, TheGeneratedFilesGiveTheirTruth) {
  SKIP_WITHOUT_SHARED();
  const std::map<std::string, std::string> meanings = {
      {"l1", "LOAD L1 hit None"},          {"l2", "LOAD L2 hit None"},
      {"peer-core", "LOAD L2 hit Peer"},   {"local-cluster", "LOAD L3 hit Peer"},
      {"system-cache", "LOAD L3 hit Hit"}, {"peer-cluster", "LOAD L3 hit Peer"},
      {"remote", "LOAD N/A Peer"},         {"dram", "LOAD RAM hit None"},
      {"dram-walk", "LOAD RAM hit None"},  {"unknown-source", "LOAD L1 miss N/A"},
      {"no-source", "LOAD L1 miss N/A"},   {"store", "STORE N/A N/A"},
      {"store-miss", "STORE N/A N/A"},     {"atomic", "LOAD L2 hit Peer"},
      {"tagged", "LOAD L1 hit None"}};
  auto truth = read_tsv(shared_path("arm/made-spe-truth.tsv"));
  std::erase_if(truth, [](const auto& row) { return row[6] == "not-retired"; });
  ASSERT_EQ(truth.size(), 60U);
  for (const std::string name : {"n1", "v2-core", "switches", "header2", "gaps"}) {
    SCOPED_TRACE(name);
    const auto recording = open_perf_path(made_spe(name));
    const std::vector<Sample> samples = samples_in_time(*recording);
    ASSERT_EQ(samples.size(), truth.size());
    for (size_t i = 0; i < truth.size(); ++i) {
      const Sample& sample = samples[i];
      const std::string& kind = truth[i][6];
      EXPECT_THAT(truth[i], ElementsAre(std::to_string(sample.time_ns), std::to_string(sample.cpu),
                                        std::to_string(sample.tid), fmt::format("{:#x}", sample.ip),
                                        fmt::format("{:#x}", sample.addr),
                                        std::to_string(sample.latency), kind));
      const DataSource source(sample.data_src);
      EXPECT_EQ(source.operation_label() + " " + source.level_label() + " " + source.snoop_label(),
                meanings.at(kind));
      EXPECT_EQ(source.locked(), kind == "atomic");
      EXPECT_EQ(source.remote(), kind == "remote");
      EXPECT_EQ(source.tlb_label(), kind == "dram-walk" ? "Walker miss" : "L1 or L2 hit");
      EXPECT_EQ(sample.pid, 100U);
      EXPECT_EQ(sample.period, 1024U);
      EXPECT_EQ(sample.phys_addr,
                name == "switches" ? 0 : sample.addr - 0xaaaae6000000 + 0x80000000000);
    }
    const memprof::Run& run = recording->metadata.run;
    EXPECT_EQ(run.source(), Source::kSpe);
    EXPECT_EQ(run.start_ns, samples.front().time_ns);
    EXPECT_EQ(run.end_ns, samples.back().time_ns);
    EXPECT_EQ(run.losses(),
              (name == "gaps" ? Losses{.ring = 1, .gaps = 1, .collisions = 1} : Losses{}));
    EXPECT_THAT(recording->metadata.warnings, IsEmpty());
  }
}

TEST(SpeFile, TheCommandsWorkOnItAndConversionsKeepTheLosses) {
  SKIP_WITHOUT_SHARED();
  const TempDir folder;
  const std::string file = made_spe("gaps");
  ASSERT_EQ(run_memprof({"convert", "-i", file, "--to", "memprof", "-o", folder / "m"}).status, 0);
  ASSERT_EQ(run_memprof({"convert", "-i", folder / "m", "--to", "perf", "-o", folder / "p"}).status,
            0);
  for (const std::string& input : {file, folder / "m", folder / "p"}) {
    const std::vector<ReportTable> tables = report_tables(input, "dso_daddr");
    ASSERT_EQ(tables.size(), 1U);
    EXPECT_EQ(tables[0].cost, 4U * 5710 * 1024);
    EXPECT_EQ(tables[0].share("dso_daddr", "?heap?"), 1);
    const Outcome report = run_memprof({"report", "-i", input});
    EXPECT_THAT(report.out, AllOf(HasSubstr("(spe): 60 samples"), HasSubstr("1 gap"),
                                  HasSubstr("1 collision"), HasSubstr("no further than 4095")));
    EXPECT_THAT(report.err, AllOf(HasSubstr("enlarge it with -m"), HasSubstr("collided")));
  }
  const Arguments of_stores = {"report", "-i", file, "--where", "op=STORE", "--format", "json"};
  EXPECT_THAT(run_memprof(of_stores).out, HasSubstr("\"unjudged_cost\": 77824"));
  EXPECT_THAT(run_memprof({"script", "-i", file}).out, HasSubstr("aaaae6030380"));
  EXPECT_THAT(run_memprof({"c2c", "-i", file}).out, HasSubstr("1 from a peer"));
}

TEST(SpeFile, ATruncatedFileKeepsItsWholeRecords) {
  SKIP_WITHOUT_SHARED();
  const TempDir folder;
  const std::string whole = *read_file(made_spe("header2"));
  const std::vector<Sample> all = samples_in_time(*open_perf_path(made_spe("header2")));
  size_t most = 0;
  for (size_t size = 1000; size < whole.size(); size += 61) {
    const auto kept = samples_in_time(*open_perf_path(folder.write("cut", whole.substr(0, size))));
    EXPECT_TRUE(std::ranges::equal(kept, std::span(all).first(kept.size()))) << size;
    EXPECT_LE(kept.size() - most, 1U) << size;
    most = kept.size();
  }
  EXPECT_EQ(most, 60U);
}

TEST(SpeFile, RecordsMayStraddleStretchesAndChunks) {
  constexpr uint64_t kLoads = 10'000;
  std::string ring;
  for (uint64_t i = 1; i <= kLoads; ++i) ring += loads_at({i}) + std::string(i % 3, '\0');
  SpePipe file;
  file.packets(0, ring.substr(0, 21));
  file.packets(21, ring.substr(21, 300'001));
  file.packets(300'022, ring.substr(300'022));
  const auto recording = file.open();
  EXPECT_GT(recording->chunk_count(), 4U);
  EXPECT_THAT(recording->metadata.warnings, IsEmpty());
  const std::vector<Sample> samples = samples_in_time(*recording);
  ASSERT_EQ(samples.size(), kLoads);
  for (uint64_t i = 0; i < kLoads; ++i)
    ASSERT_EQ(samples[i].time_ns + samples[i].addr, 0x600001 + i);
  EXPECT_EQ(samples[0].period, 4864U);
}

TEST(SpeFile, OverlappingSnapshotsCountEachSampleOnce) {
  SpePipe file;
  file.packets(0, loads_at({1, 2, 3}));
  file.packets(64, loads_at({2, 3, 4}));
  EXPECT_THAT(file.column(&Sample::time_ns), ElementsAre(1, 2, 3, 4));
}

TEST(SpeFile, SwitchesNameTheThreadOrNobodyDoes) {
  SpePipe file;
  // A context packet from outside a container names no thread that is known.
  file.packets(0, loads_at({500'000, 2'500'000}) + loads_at({2'600'000}, 90'000) +
                      loads_at({3'000'100, 3'500'000, 4'500'000, 6'500'000, 7'500'000}));
  const size_t start = file.bytes.size();
  file.seen(PERF_RECORD_SWITCH, 1'000'000, 7, {}, PERF_RECORD_MISC_SWITCH_OUT);
  file.runs(8, 2'000'000, 3'000'000);
  file.seen(PERF_RECORD_SWITCH, 4'000'000, 7);
  file.seen(PERF_RECORD_LOST, 5'000'000, 7, {0, 12});
  file.seen(PERF_RECORD_SWITCH, 6'000'000, 7, {}, PERF_RECORD_MISC_SWITCH_OUT);
  file.seen(PERF_RECORD_SWITCH_CPU_WIDE, 7'000'000, 9, {0});
  file.compress(start);
  EXPECT_THAT(file.column(&Sample::tid),
              ElementsAre(7, 8, 8, 8, kKernelPid, kKernelPid, kKernelPid, 9));
  const memprof::Run run = file.open()->metadata.run;
  EXPECT_THAT(run.notes, Contains(HasSubstr("process of some SPE samples is not known")));
  EXPECT_EQ(run.lost_side_band, 12U);
  EXPECT_EQ(run.losses(), Losses());
}

TEST(SpeFile, AThreadsOwnRingNamesIt) {
  SpePipe file;
  file.runs(8, 1, 2);
  file.runs(9, 3, 4);
  file.packets(0, loads_at({4}), 8, kUnknownCpu);
  const Sample sample = samples_in_time(*file.open()).at(0);
  EXPECT_THAT((std::array{sample.pid, sample.tid, sample.cpu}), ElementsAre(7, 8, kUnknownCpu));
}

TEST(SpeFile, OnAnotherClockSamplesAreDatedByTheirDelivery) {
  SpePipe file(true);
  file.seen(PERF_RECORD_AUX, 9000, 7, {0, 128, 0});
  file.seen(PERF_RECORD_AUX, 9500, 7, {128, 64, 0});
  file.packets(0, loads_at({1, 2, 3}));
  EXPECT_THAT(file.column(&Sample::time_ns), ElementsAre(9000, 9000, 9500));
  EXPECT_THAT(file.column(&Sample::tid), ElementsAre(7, 7, 7));
  EXPECT_THAT(file.open()->metadata.run.notes, Contains(HasSubstr("without -k")));
}

TEST(SpeFile, PacketsWithoutTheirEventAreRefused) {
  SpePipe file;
  file.words(formats::kPerfTraceInfoRecord, {4, 11, 0});
  EXPECT_THAT(error_of([&] { file.open(); }), HasSubstr("Arm SPE data but not its event"));
}

}  // namespace
}  // namespace memprof::test
