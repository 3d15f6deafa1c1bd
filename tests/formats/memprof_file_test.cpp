#include <algorithm>
#include <random>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "base/output_file.h"
#include "formats/memprof/compression.h"
#include "formats/memprof/file.h"
#include "formats/open.h"
#include "support/error_of.h"
#include "support/made_recording.h"
#include "support/paths.h"
#include "support/perf_files.h"

namespace memprof::formats {
namespace {

using testing::HasSubstr;

/// Columns of every character: constant, small, rising, clustered and arbitrary.
test::MadeRecording varied_recording(uint64_t seed, size_t samples) {
  std::mt19937_64 random(seed);
  test::MadeRecording made;
  made.metadata.run.events.push_back({.name = "second", .lost = {1, 2, 3}});
  made.metadata.run.machine = {.host = "h", .nodes = {{0, {0, 1}}}, .latencies = {1.5, 4, 12, 90}};
  made.metadata.tasks = {{TaskEvent::Kind::kExec, 1, 7, 7, 0, 0, "app"}};
  made.map(7, 0x1000, 0x9000, "/bin/app", 2).file.build_id = std::string("\0\1\2", 3);
  made.metadata.names = {
      .modules = {{.file = {"/bin/app"}, .symbols = {{.start = 4, .size = 8, .name = "f"}}}},
      .types = {{.name = "int", .size = 4}},
      .sites = {{.id = 1, .frame = {"f", "a.c", 3}, .blocks = 5}}};
  uint64_t time_ns = random();
  const uint64_t spread = uint64_t{1} << random() % 64;
  for (size_t i = 0; i < samples; ++i) {
    made.samples.push_back({.event = random() % 2,
                            .time_ns = time_ns += random() % 100'000,
                            .pid = 7,
                            .cpu = i % 3 == 0 ? kUnknownCpu : 0,
                            .ip = mix(random() % 50),
                            .addr = (mix(random() % 9) << 16) + random() % 65'536,
                            .period = random() % spread,
                            .phys_addr = random()});
  }
  return made;
}

std::vector<Sample> samples_of(const Recording& recording) {
  std::vector<Sample> samples;
  for (const RawSample& raw : test::all_samples(recording)) samples.push_back(raw.sample);
  return samples;
}

std::string bytes_of(const test::MadeRecording& made, const test::TempDir& folder) {
  made.save(folder / "whole.data");
  return *read_file(folder / "whole.data");
}

/// The samples, or nothing if the file is refused. Whatever is missing must be warned of.
std::vector<Sample> surviving_samples(const std::string& path, const test::MadeRecording& made) {
  try {
    const auto recording = open_recording(path);
    EXPECT_THAT(recording->metadata.warnings, testing::SizeIs(1));
    std::vector<Sample> samples = samples_of(*recording);
    EXPECT_TRUE(
        std::ranges::includes(made.samples, samples, {}, &Sample::time_ns, &Sample::time_ns));
    return samples;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::AllOf(HasSubstr(path), HasSubstr("; ")));
    return {};
  }
}

TEST(MemprofFile, KeepsEverything) {
  const test::TempDir folder;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const test::MadeRecording made = varied_recording(seed, seed * seed * 10);
    made.save(folder / "a.data");
    const auto read = open_recording(folder / "a.data");
    EXPECT_TRUE(samples_of(*read) == made.samples) << "seed " << seed;
    EXPECT_TRUE(read->metadata.run == made.metadata.run);
    EXPECT_TRUE(read->metadata.tasks == made.metadata.tasks);
    EXPECT_TRUE(read->metadata.mappings == made.metadata.mappings);
    EXPECT_TRUE(read->metadata.names == made.metadata.names);
    EXPECT_THAT(read->metadata.warnings, testing::IsEmpty());
  }
}

TEST(MemprofFile, KeepsCallersAndUnpacksOnlyWhatIsAsked) {
  Batch written;
  written.push({.ip = 1}, std::vector<uint64_t>{10, 20});
  written.push({.ip = 2});
  written.push({.ip = 3}, std::vector<uint64_t>{30});
  Batch read;
  decode_samples(SampleEncoder().encode(written), {Column::kDepth}, read);
  EXPECT_THAT(read.callers(), testing::ElementsAre(10, 20, 30));
  EXPECT_TRUE(read[Column::kIp].empty());
  read.keep(std::vector<uint8_t>{0, 1, 1});
  EXPECT_THAT(read.callers(), testing::ElementsAre(30));
}

TEST(MemprofFile, AColumnThatAnotherForetellsTakesLittleRoomAndUnpacksAlone) {
  std::mt19937_64 random(2);
  Batch plain;
  Batch foretold;
  for (int i = 0; i < 10'000; ++i) {
    Sample sample = {.cpu = random() % 64, .ip = random() % 64, .site = random() % 64};
    plain.push(sample);
    sample.tid = mix(sample.cpu + i / 5000) % 200;
    sample.block_offset = mix(sample.ip) % 4096;
    sample.block_size = mix(sample.site) % 4096;
    foretold.push(sample);
  }
  const std::string payload = SampleEncoder().encode(foretold);
  EXPECT_LT(payload.size(), SampleEncoder().encode(plain).size() + 2000);
  for (const Column column : {Column::kTid, Column::kBlockOffset, Column::kBlockSize}) {
    for (const ColumnSet asked : {ColumnSet{column}, ColumnSet::all()}) {
      Batch read;
      decode_samples(payload, asked, read);
      EXPECT_TRUE(std::ranges::equal(read[column], foretold[column]));
    }
  }
}

TEST(MemprofFile, GathersSmallChunksWhenItConverts) {
  const test::TempDir folder;
  const test::MadeRecording made = varied_recording(3, MemprofWriter::kChunkSamples + 5);
  ASSERT_GT(made.chunk_count(), 2);
  OutputFile file(folder / "a.data", 0600);
  write_memprof_file(made, file.fd(), file.path());
  file.publish();
  const auto read = open_recording(folder / "a.data");
  EXPECT_EQ(read->chunk_count(), 2);
  EXPECT_TRUE(samples_of(*read) == made.samples);
}

TEST(MemprofFile, CutAtAnyByteYieldsItsWholeChunks) {
  const test::TempDir folder;
  test::MadeRecording made = varied_recording(1, 0);
  for (uint64_t i = 0; i < 3000; ++i) made.samples.push_back({.time_ns = i});
  const std::string whole = bytes_of(made, folder);
  size_t kept = 0;
  for (size_t size = 0; size < whole.size(); ++size) {
    const size_t now =
        surviving_samples(folder.write("cut.data", whole.substr(0, size)), made).size();
    EXPECT_GE(now, kept);
    EXPECT_EQ(now % test::MadeRecording::kChunkSamples, 0);
    kept = now;
  }
  EXPECT_EQ(kept, made.samples.size());
}

TEST(MemprofFile, AFlippedByteCostsOneChunkAtMost) {
  const test::TempDir folder;
  test::MadeRecording made = varied_recording(1, 0);
  for (uint64_t i = 0; i < 3000; ++i) made.samples.push_back({.time_ns = i});
  const std::string whole = bytes_of(made, folder);
  // Without the header or the run, nothing can be read.
  const size_t essential = whole.find("CHNK", whole.find("CHNK") + 1);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    const size_t kept = surviving_samples(folder.write("flipped.data", damaged), made).size();
    EXPECT_GE(kept, at < essential ? 0 : 2000) << "byte " << at;
  }
}

TEST(MemprofFile, SkipsChunksOfUnknownKinds) {
  const test::TempDir folder;
  const test::MadeRecording made = varied_recording(3, 10);
  std::string bytes = bytes_of(made, folder);
  bytes.insert(file_header().size(),
               frame_chunk(static_cast<ChunkKind>(99), "from a later version"));
  const auto read = open_recording(folder.write("later.data", bytes));
  EXPECT_TRUE(samples_of(*read) == made.samples);
  EXPECT_THAT(read->metadata.warnings, testing::IsEmpty());
}

TEST(MemprofFile, EvenALargeFileMayNotUnpackAChunkPastTheLimit) {
  MemoryBudget ample(UINT64_MAX);
  const std::string frame = compress(std::string((256 << 20) + 1, '\0'));
  EXPECT_THAT(test::error_of([&] { decompress(frame, ample); }), HasSubstr("limit of 256 MiB"));
}

TEST(MemprofFile, RefusesBombs) {
  const test::TempDir folder;
  std::string empty_mappings;
  for (int i = 0; i < 1'000'000; ++i) empty_mappings.append("\x12\0", 2);
  // A zstd frame header that claims 16 GiB.
  const std::string huge_frame("\x28\xb5\x2f\xfd\xe0\0\0\0\0\4\0\0\0", 13);
  for (const std::string& payload : {compress(empty_mappings), huge_frame}) {
    const std::string path =
        folder.write("bomb.data", file_header() + frame_chunk(ChunkKind::kProcesses, payload));
    EXPECT_THAT(test::error_of([&] { open_recording(path); }), HasSubstr("unpacks to far more"));
  }
}

}  // namespace
}  // namespace memprof::formats
