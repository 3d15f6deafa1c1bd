// Small files that claim a great deal are refused within a second, in 1 GB.

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "formats/memprof/compression.h"
#include "formats/memprof/file.h"
#include "formats/memprof/names_schema.h"
#include "formats/perf_data/layout.h"
#include "model/limits.h"
#include "robustness/commands.h"

namespace memprof::test {
namespace {

using formats::ChunkKind;
using formats::frame_chunk;

std::string repeated(std::string_view text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// A sound zstd frame of that many zeros, which takes 4 bytes for each 128 KiB.
std::string zstd_zeros(uint64_t mebibytes) {
  std::string frame("\x28\xb5\x2f\xfd\xc0\x38");
  append_bytes(frame, mebibytes << 20);
  return frame + repeated({"\2\0\x10\0", 4}, 8 * mebibytes - 1) + std::string("\3\0\x10\0", 4);
}

template <class Message>
std::string chunk_of(ChunkKind kind, const Message& message) {
  return frame_chunk(kind, formats::compress(formats::encode_message(message)));
}

/// Samples with one column, whose every value is `base` unless it has a plane.
std::string samples_chunk(uint64_t count, const std::string& name = "pid", uint64_t base = 1,
                          const std::vector<std::string>& planes = {}) {
  std::string column;
  formats::wire::put(column, 1, name);
  formats::wire::put(column, 3, base);
  formats::wire::put(column, 4, planes);
  std::string payload;
  formats::wire::put(payload, 1, count);
  formats::wire::put(payload, 2, column);
  return frame_chunk(ChunkKind::kSamples, payload);
}

class Claims : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNDER_SANITIZERS(); }

  void expect_refusal(const std::string& bytes, const std::string& cause,
                      const Arguments& command = {"report", "--sort", "caller,pid", "-i"}) {
    const Outcome outcome = run_capped(command + Arguments{folder_.write("claim", bytes)}, 1);
    EXPECT_EQ(outcome.status, 1) << cause;
    EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
  }

  TempDir folder_;
};

TEST_F(Claims, OfAMemprofData) {
  const std::string start =
      formats::file_header() + chunk_of(ChunkKind::kRun, memprof::Run{.events = {{"cpu-clock"}}});
  const auto refuses = [&](const std::string& chunks, const std::string& cause) {
    expect_refusal(start + chunks, cause);
  };
  refuses(frame_chunk(ChunkKind::kNames, zstd_zeros(4096)), "unpacks to far more");
  refuses(
      repeated(frame_chunk(ChunkKind::kNames, formats::compress(repeated({"\x12\0", 2}, 100'000))),
               1000),
      "unpacks to far more");
  refuses(chunk_of(ChunkKind::kRun, memprof::Run{.events = std::vector<Event>(4097)}),
          "over 4096 events");
  refuses(chunk_of(ChunkKind::kNames, Names{.sites = {{.id = UINT32_MAX}}}), "site 1 is missing");
  refuses(chunk_of(ChunkKind::kNames,
                   Names{.types = {{.members = std::vector<Member>(kMaxMembers + 1)}}}),
          "members");
  refuses(samples_chunk(65537), "the limit is 65536");
  refuses(samples_chunk(UINT64_MAX), "samples");
  refuses(repeated(samples_chunk(65536), 20'000), "far more samples");
  refuses(samples_chunk(1, "depth", uint64_t{1} << 40), "callers");
  refuses(samples_chunk(100, "pid", 0, {zstd_zeros(4096)}), "does not unpack to its stated size");
}

TEST_F(Claims, OfAPerfData) {
  const auto record = [](uint32_t type, const std::string& body) {
    std::string bytes;
    append_bytes(bytes, perf_event_header{type, 0, static_cast<uint16_t>(8 + body.size())});
    return bytes + body;
  };
  std::string pipe = "PERFILE2";
  append_bytes(pipe, uint64_t{16});
  std::string attr;
  append_bytes(attr, perf_event_attr{.size = sizeof(perf_event_attr)});
  pipe += record(formats::kPerfAttrRecord, attr);
  expect_refusal(pipe + repeated(record(formats::kPerfCompressedRecord, zstd_zeros(1024)), 8),
                 "past the limit");

  // The sizes of the header and of an attribute, then where the attributes and the records are.
  std::string file = "PERFILE2";
  constexpr uint64_t kHuge = uint64_t{144} << 40;
  append_bytes(file, std::array<uint64_t, 12>{104, 144, 104, kHuge, 104, kHuge});
  expect_refusal(file + attr, "claim ");
}

TEST_F(Claims, OfABaselineOrBudget) {
  const std::string recording = source_path("tests/compatibility/recording-v1.data");
  const Arguments baseline = {"check", "-i", recording, "--baseline"};
  const Arguments budget = {"check", "-i", recording, "--budget"};
  expect_refusal("{\"tables\": " + repeated("[", 1'000'000), "nests over 16 deep", baseline);
  expect_refusal("{" + repeated(" ", 5 << 20) + "}", "over 4", baseline);
  expect_refusal("limit = " + repeated("[", 100'000), "depth", budget);
  expect_refusal(repeated("a.", 100'000) + "a = 1", "256 dots", budget);
}

}  // namespace
}  // namespace memprof::test
