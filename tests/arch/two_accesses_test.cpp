// A hardware sample names one access of its instruction. Where there are two, each has its own
// name.

#include <sys/mman.h>

#include <gmock/gmock.h>

#include "base/output_file.h"
#include "formats/perf_data/file.h"
#include "support/compile.h"
#include "support/made_recording.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

constexpr const char* kTwoAccesses = R"(
struct Job { long id; void (*run)(void); long input; long output; };
void work(struct Job* job) {
  asm volatile("at_call: call *%0" : : "m"(job->run));
  asm volatile("at_push: pushq %0" : : "m"(job->input));
  asm volatile("at_pop: popq %0" : "=m"(job->output));
  asm volatile("at_add: addq $1, %0" : "+m"(job->id));
}
int main(void) {}
)";

TEST(TwoAccesses, TheStackSlotDoesNotTakeTheFieldsName) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_PROGRAM("gcc");
  const TempDir folder;
  folder.write("job.c", kTwoAccesses);
  const std::string build_id(40, '3');
  must_run("gcc -O2 -g -fPIE -pie -Wl,--build-id=0x" + build_id + " job.c -o job", folder);

  constexpr uint64_t kLoadedAt = 0x10000000;
  MadeRecording made;
  made.metadata.run.events = {
      {.name = "ibs_op//", .source = Source::kIbs, .has_addresses = true, .has_data_source = true}};
  Mapping& code = made.map(7, kLoadedAt, kLoadedAt + 0x4000, folder / "job");
  code.protection = PROT_READ | PROT_EXEC;
  code.file.build_id = std::string(20, '\x33');
  made.map(7, 0x50000000, 0x50001000, "//anon");
  const auto add = [&](const char* label, Operation operation) {
    made.samples.push_back({.time_ns = 1 + made.samples.size(),
                            .pid = 7,
                            .tid = 7,
                            .flags = kExactIp | kHasAddress,
                            .ip = kLoadedAt + address_by_nm(folder / "job", label),
                            .addr = 0x50000100,
                            .data_src = DataSource().with(operation).bits()});
  };
  for (const char* label : {"at_call", "at_push", "at_pop", "at_add"}) {
    for (const Operation operation : {Operation::kLoad, Operation::kStore}) add(label, operation);
  }
  add("at_call", Operation::kUnknown);
  OutputFile file(folder / "perf.data", 0600);
  formats::write_perf_file(made, file.fd(), "perf.data");
  file.publish();

  std::map<std::string, uint64_t> samples;
  for (const ReportTable& table : report_tables(folder / "perf.data", "op,field")) {
    for (const ReportRow& row : table.rows) {
      samples[row.keys.at("op") + " " + row.keys.at("field")] += row.samples;
    }
  }
  EXPECT_EQ(samples, (std::map<std::string, uint64_t>{{"LOAD Job::run", 1},
                                                      {"STORE [return address]", 1},
                                                      {"LOAD Job::input", 1},
                                                      {"STORE [stack slot]", 1},
                                                      {"LOAD [stack slot]", 1},
                                                      {"STORE Job::output", 1},
                                                      {"LOAD Job::id", 1},
                                                      {"STORE Job::id", 1},
                                                      {"N/A [unknown]", 1}}));
}

}  // namespace
}  // namespace memprof::test
