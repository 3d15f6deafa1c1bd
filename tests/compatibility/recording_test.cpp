// recording-v1.data is `memprof record -F 400 -g` of workloads/heap/two_lists.c, with neutral paths
// and host name, and without the machine code of libraries. It must never be made again: it stands
// for the files that users have.

#include <bit>
#include <numeric>

#include <gmock/gmock.h>

#include "formats/open.h"
#include "support/command.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

std::string version_1() {
  return source_path("tests/compatibility/recording-v1.data");
}

TEST(Version1, OpensWhole) {
  const auto recording = formats::open_recording(version_1());
  EXPECT_THAT(recording->metadata.warnings, testing::IsEmpty());
  EXPECT_EQ(recording->metadata.run.machine.host, "example");
  EXPECT_THAT(recording->metadata.run.command, testing::ElementsAre("./two_lists"));
  EXPECT_TRUE(recording->metadata.run.heap_tracked);

  std::array<uint64_t, kColumnCount> sums = {};
  uint64_t callers = 0;
  Batch batch;
  for (size_t chunk = 0; chunk < recording->chunk_count(); ++chunk) {
    recording->read_chunk(chunk, ColumnSet::all(), batch);
    for (size_t i = 0; i < kColumnCount; ++i) {
      for (const uint64_t value : batch[static_cast<Column>(i)]) sums[i] += value;
    }
    callers = std::reduce(batch.callers().begin(), batch.callers().end(), callers);
  }
  // As a separate reader of the format finds them.
  EXPECT_EQ(sums, (std::array<uint64_t, kColumnCount>{0,
                                                      1935255821198295,
                                                      3182965,
                                                      3182965,
                                                      250,
                                                      4902,
                                                      32210273369370483,
                                                      31364066227700640,
                                                      842500000,
                                                      43445012409534,
                                                      6324,
                                                      0,
                                                      0,
                                                      0,
                                                      2641,
                                                      424,
                                                      0,
                                                      21056,
                                                      12041684,
                                                      8}));
  EXPECT_EQ(callers, 847382208853537U);
}

TEST(Version1, KeepsItsNamesWithoutTheProgram) {
  const auto output_of = [](const Arguments& command) {
    const Outcome outcome = run_memprof(command + Arguments{"-i", version_1()});
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  };
  const std::string rows = output_of({"report", "--sort", "object,field,srcline", "--format=csv"});
  EXPECT_THAT(rows,
              HasSubstr("build_first (two_lists.c:23),Node::next,two_lists.c:35,234,585000000,ns"));
  EXPECT_THAT(rows,
              HasSubstr("build_second (two_lists.c:28),Node::next,two_lists.c:35,95,237500000,ns"));
  EXPECT_THAT(rows, HasSubstr(",50000,3200000,ns,186,"));
  EXPECT_THAT(output_of({"layout", "Node"}), testing::ContainsRegex("8 +56 +payload +long\\[7\\]"));
  EXPECT_THAT(output_of({"annotate"}), testing::ContainsRegex("mov eax, 0x30d40 +two_lists.c:34"));
}

}  // namespace
}  // namespace memprof::test
