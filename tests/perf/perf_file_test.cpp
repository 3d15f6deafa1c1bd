#include <zstd.h>

#include <random>

#include <gmock/gmock.h>

#include "base/cursor.h"
#include "formats/perf_data/file.h"
#include "formats/perf_data/layout.h"
#include "perf/abi/encode.h"
#include "perf/plan/plan.h"
#include "support/command.h"
#include "support/error_of.h"
#include "support/paths.h"
#include "support/perf_files.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A perf.data in pipe mode, whose events have the ids 1, 2 and so on.
class PipeFile {
 public:
  PipeFile() { append_bytes(bytes, uint64_t{16}); }

  void record(uint32_t type, std::string_view body, uint16_t misc = 0) {
    append_bytes(bytes, perf_event_header{type, misc, static_cast<uint16_t>(8 + body.size())});
    bytes += body;
  }

  void words(uint32_t type, std::initializer_list<uint64_t> body, uint16_t misc = 0) {
    record(type, {reinterpret_cast<const char*>(body.begin()), 8 * body.size()}, misc);
  }

  void event(perf_event_attr attr, size_t extra_bytes = 0) {
    attr.size = static_cast<uint32_t>(sizeof attr + extra_bytes);
    std::string body;
    append_bytes(body, attr);
    append_bytes(body.append(extra_bytes, 'x'), uint64_t{attrs_.size() + 1});
    record(formats::kPerfAttrRecord, body);
    attrs_.push_back(attr);
  }

  perf::RecordEncoder of(size_t event) { return {attrs_[event], event + 1, bytes}; }
  std::unique_ptr<Recording> open() const { return open_perf_path(folder_.write("p", bytes)); }

  std::string bytes = "PERFILE2";

 private:
  std::vector<perf_event_attr> attrs_;
  TempDir folder_;
};

perf_event_attr intel_event(uint64_t config) {
  perf_event_attr attr = perf::basic_attr(PERF_TYPE_RAW, config);
  attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
  attr.precise_ip = 2;
  attr.sample_period = 1000;
  return attr;
}

std::string zstd_of(std::string_view plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return packed;
}

TEST(PerfFile, PublicFilesGiveTheCatalogsCounts) {
  SKIP_WITHOUT_SHARED();
  const auto catalog = read_tsv(shared_path("recordings/catalog.tsv"));
  ASSERT_GE(catalog.size(), 26U);
  for (const auto& row : catalog) {
    SCOPED_TRACE(row[0]);
    const auto recording = open_perf_path(shared_path("recordings/" + row[0]));
    const std::vector<RawSample> samples = all_samples(*recording);
    EXPECT_EQ(samples.size(), std::stoul(row[1]));
    Losses lost;
    for (const Event& event : recording->metadata.run.events) lost += event.lost;
    EXPECT_EQ(lost.ring + lost.hardware, std::stoul(row[2].substr(row[2].find('(') + 1)));
    EXPECT_EQ(lost.throttled > 0, row[0].starts_with("throttle") || row[0].starts_with("multi"));
    // That one has perf's own messages after its last record.
    EXPECT_EQ(recording->metadata.warnings.size(), row[0] == "zstd2-pipe.data" ? 1U : 0U);
    EXPECT_EQ(is_hardware(recording->metadata.run.source()), row[0].starts_with("mem-"));
    if (row[3].empty()) continue;
    const auto count = [&](bool (DataSource::*is)() const) {
      return std::to_string(std::ranges::count_if(
          samples, [&](const RawSample& raw) { return (DataSource(raw.sample.data_src).*is)(); }));
    };
    EXPECT_EQ(count(&DataSource::local_hitm), row[3]);
    EXPECT_EQ(count(&DataSource::remote_hitm), row[4]);
  }
}

TEST(PerfFile, TheOperationComesFromTheEventOrStaysUnknown) {
  PipeFile file;
  for (const uint64_t config : {0x82d0, 0x81d0, 0x01c2}) file.event(intel_event(config));
  for (size_t i = 0; i < 3; ++i) file.of(i).sample({.addr = 0x1000}, {});
  std::vector<std::string> operations;
  for (const RawSample& raw : all_samples(*file.open())) {
    operations.push_back(DataSource(raw.sample.data_src).operation_label());
    EXPECT_EQ(raw.sample.period, 1000U);
  }
  EXPECT_THAT(operations, ElementsAre("STORE", "LOAD", "N/A"));
}

TEST(PerfFile, DropsTheAuxiliaryLeaderAndSkipsWhatItDoesNotKnow) {
  PipeFile file;
  file.event(intel_event(0x8203), 40);
  file.event(intel_event(0x01cd), 40);
  file.of(0).sample({.addr = 1}, {});
  file.record(40, "a kernel record of the future");
  file.record(200, "and one of perf's");
  file.words(formats::kPerfTraceRecord, {5});
  file.bytes += "trace";
  file.of(1).sample({.addr = 2, .latency = 77, .ins_latency = 99}, {});
  const auto recording = file.open();
  const auto samples = all_samples(*recording);
  ASSERT_EQ(samples.size(), 1U);
  EXPECT_EQ(samples[0].sample.latency, 77U);
  EXPECT_EQ(samples[0].sample.ins_latency, 99U);
  EXPECT_THAT(recording->metadata.warnings, IsEmpty());
}

TEST(PerfFile, FindsTheFieldsBehindEveryOneThatVaries) {
  perf_event_attr attr = intel_event(0x01cd);
  attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                     PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                     PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
                     PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR;
  attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
  attr.sample_regs_user = 0b101;
  attr.sample_regs_intr = 0b111;
  PipeFile file;
  file.event(attr);
  // clang-format off
  file.words(PERF_RECORD_SAMPLE, {
      0xadd,
      2, 9, 9, 9, 9, 9,                                      // counter values
      5, PERF_CONTEXT_KERNEL, 0xf1, PERF_CONTEXT_USER, 0x10, 0x20,
      12, 9,                                                 // raw bytes
      1, 9, 9, 9, 9,                                         // branches
      PERF_SAMPLE_REGS_ABI_64, 9, 9,
      8, 9, 8,                                               // stack
      55, 0x10268100142, 9,
      PERF_SAMPLE_REGS_ABI_NONE,
      0x7777}, PERF_RECORD_MISC_USER);
  // clang-format on
  file.words(PERF_RECORD_SAMPLE, {0xadd, UINT64_MAX, 0});
  const auto recording = file.open();
  const auto samples = all_samples(*recording);
  ASSERT_EQ(samples.size(), 1U);
  EXPECT_EQ(samples[0].sample.latency, 55U);
  EXPECT_EQ(samples[0].sample.data_src, 0x10268100142U);
  EXPECT_EQ(samples[0].sample.phys_addr, 0x7777U);
  EXPECT_EQ(samples[0].sample.skid_ip, 0xf1U);
  EXPECT_THAT(samples[0].callers, ElementsAre(0x20));
  EXPECT_THAT(recording->metadata.warnings, ElementsAre(HasSubstr("damaged records; 1 left out")));
}

TEST(PerfFile, CountsEachLossOnce) {
  PipeFile file;
  file.event(intel_event(0x01cd));
  file.event(perf::basic_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
  file.of(1).loss(PERF_RECORD_LOST, 100, 5);
  file.of(0).loss(PERF_RECORD_LOST_SAMPLES, 3, 6);
  file.of(0).loss(PERF_RECORD_THROTTLE, 1, 7);
  EXPECT_EQ(file.open()->metadata.run.events[0].lost, (Losses{100, 3, 1}));

  // perf's closing totals repeat those drops, add the last ones, and say whose they were.
  file.of(0).loss(PERF_RECORD_LOST_SAMPLES, 110, 0);
  file.of(1).loss(PERF_RECORD_LOST_SAMPLES, 4, 0);
  file.words(PERF_RECORD_LOST_SAMPLES, {5000, 0, 0, 0, 1}, 1 << 15);  // A BPF filter's.
  const memprof::Run run = file.open()->metadata.run;
  EXPECT_EQ(run.events[0].lost, (Losses{110, 3, 1}));
  EXPECT_EQ(run.lost_side_band, 4U);
}

TEST(PerfFile, RecordsMayStraddleCompressedRecords) {
  PipeFile file;
  file.event(intel_event(0x01cd));
  const size_t start = file.bytes.size();
  for (uint64_t i = 1; i <= 40'000; ++i) file.of(0).sample({.time_ns = i, .addr = i * i}, {});
  const std::string packed = zstd_of(file.bytes.substr(start));
  file.bytes.resize(start);
  for (size_t at = 0; at < packed.size(); at += 9999) {
    file.record(formats::kPerfCompressedRecord, packed.substr(at, 9999));
  }
  const auto recording = file.open();
  const auto samples = all_samples(*recording);
  ASSERT_EQ(samples.size(), 40'000U);
  EXPECT_EQ(samples.back().sample.addr, 1'600'000'000U);
  EXPECT_EQ(recording->metadata.run.end_ns, 40'000U);
}

TEST(PerfFile, RefusesWhatItCannotRead) {
  PipeFile bomb;
  bomb.event(intel_event(0x01cd));
  const std::string packed = zstd_of(std::string(8 << 20, '\0'));
  for (int i = 0; i < 1000; ++i) bomb.record(formats::kPerfCompressedRecord, packed);
  EXPECT_THAT(error_of([&] { bomb.open(); }), HasSubstr("past the limit"));

  PipeFile forks;
  forks.event({});
  const size_t start = forks.bytes.size();
  for (int i = 0; i < 10'000; ++i) forks.of(0).task({});
  const std::string some_forks = zstd_of(forks.bytes.substr(start));
  forks.bytes.resize(start);
  for (int i = 0; i < 150; ++i) forks.record(formats::kPerfCompressedRecord, some_forks);
  EXPECT_THAT(error_of([&] { forks.open(); }), HasSubstr("more mappings and tasks"));

  PipeFile foreign;
  foreign.bytes.replace(0, 8, "2ELIFREP");
  EXPECT_THAT(error_of([&] { foreign.open(); }), HasSubstr("big-endian"));
}

TEST(PerfFile, ATruncatedFileKeepsItsWholeSamplesAndTheirMeaning) {
  SKIP_WITHOUT_SHARED();
  const TempDir folder;
  for (const auto& [name, source] : {std::pair("mem-cometlake-c2c-make.data", Source::kPebs),
                                     std::pair("mem-zen4-ibs-c2c-ring.data", Source::kIbs)}) {
    const std::string path = shared_path("recordings/") + name;
    const std::string bytes = *read_file(path);
    const auto half = open_perf_path(folder.write("half", bytes.substr(0, bytes.size() / 2 + 3)));
    EXPECT_THAT(half->metadata.warnings, ElementsAre(HasSubstr("truncated")));
    EXPECT_EQ(half->metadata.run.source(), source);
    const auto samples = all_samples(*half);
    ASSERT_GT(samples.size(), 8000U);
    EXPECT_EQ(samples.back().sample, all_samples(*open_perf_path(path))[samples.size() - 1].sample);
  }
}

TEST(PerfFile, DamageGivesSoundSamplesOrAnError) {
  SKIP_WITHOUT_SHARED();
  const TempDir folder;
  std::mt19937_64 random(1);
  size_t opened = 0;
  for (const char* name : {"group-4.14", "zstd2", "pipe-features-aligned-6.12", "sleep-plain"}) {
    const std::string whole = *read_file(shared_path("recordings/") + name + ".data");
    for (int round = 0; round < 300; ++round) {
      std::string bytes = whole;
      for (const size_t span : {size_t{600}, bytes.size(), bytes.size()}) {
        bytes[random() % span] = static_cast<char>(random());
      }
      if (round % 3 == 0) bytes.resize(random() % bytes.size());
      error_of([&] {
        const auto recording = open_perf_path(folder.write("damaged", bytes));
        for (const RawSample& raw : all_samples(*recording)) {
          EXPECT_LT(raw.sample.event, recording->metadata.run.events.size());
          EXPECT_GE(raw.sample.time_ns, recording->metadata.run.start_ns);
        }
        ++opened;
      });
    }
  }
  EXPECT_GT(opened, 600U);
}

TEST(PerfFile, ReadsTheFolderThatPerfWrites) {
  SKIP_WITHOUT_PROGRAM("perf");
  const TempDir folder;
  const Outcome recorded = run_shell(
      "perf record -N --threads -z -e page-faults:u -c 1 -d -o out ls && perf script -i out -F ip",
      folder.path());
  if (recorded.status != 0) GTEST_SKIP() << "perf cannot record here: " << recorded.err;
  const auto recording = formats::open_perf_directory(folder / "out");
  EXPECT_EQ(recording->metadata.run.source(), Source::kFaults);
  // One line is the output of ls.
  EXPECT_EQ(all_samples(*recording).size(), std::ranges::count(recorded.out, '\n') - 1);
  EXPECT_THAT(error_of([&] { open_perf_path(folder / "out/data"); }), HasSubstr("the folder"));
}

}  // namespace
}  // namespace memprof::test
