#include "cli/doctor_self_test.h"

#include <sys/mman.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "cli/command.h"
#include "formats/open.h"
#include "perf/abi/sample_format.h"
#include "query/table/report.h"
#include "record/session.h"
#include "render/wording/numbers.h"

namespace memprof::cli {
namespace {

/// The array is a named mapping, which a report can tell even if memprof has been stripped.
constexpr const char* kChainName = "self-test-chain";

/// A private folder for the recording.
class SelfTestFolder {
 public:
  SelfTestFolder() {
    const char* chosen = std::getenv("TMPDIR");
    path_ =
        fmt::format("{}/memprof-XXXXXX", chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
    if (::mkdtemp(path_.data()) == nullptr) {
      fail("cannot make {}: {}; set TMPDIR to a writable folder", path_, errno_text());
    }
  }
  SelfTestFolder(const SelfTestFolder&) = delete;
  SelfTestFolder& operator=(const SelfTestFolder&) = delete;
  ~SelfTestFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string file() const { return path_ + "/memprof.data"; }

 private:
  std::string path_;
};

/// The table of loads that has the most samples: a hybrid CPU has several.
const query::Table* busiest_loads(const query::Report& report) {
  const query::Table* busiest = nullptr;
  for (const query::Table& table : report.tables) {
    if (table.event.operation == Operation::kStore || table.rows.empty()) continue;
    if (busiest == nullptr || table.totals.samples > busiest->totals.samples) busiest = &table;
  }
  return busiest;
}

SelfTest judge_self_test(const query::Report& report, const std::string& expected) {
  constexpr uint64_t kLeastSamples = 30;
  constexpr double kLeastShare = 0.8;
  constexpr double kLeastCycles = 30;  // No cache that is this fast holds the array.
  const std::string_view source = source_name(report.source);
  const query::Table* table = busiest_loads(report);
  if (table == nullptr || table->totals.samples < kLeastSamples) {
    return {false,
            fmt::format("{} took only {}", source, render::counted(report.samples, "sample"))};
  }
  const query::Row top = table->rows[0];
  const double share = report.share(*table, top.totals);
  SelfTest result = {
      top.identities[0].parts().name.find(expected) != std::string::npos && share >= kLeastShare,
      fmt::format("{} put {} of the cost of {} on {}", source, format_percent(share),
                  render::counted(table->totals.samples, "sample"), top.identities[0].label())};
  if (is_hardware(report.source)) {
    const double cycles = top.latencies.samples() > 0 ? top.mean_latency() : 0;
    result.passed = result.passed && cycles >= kLeastCycles;
    result.evidence += fmt::format(", at {:.0f} cycles a load", cycles);
  }
  if (!result.passed) {
    result.evidence += fmt::format("; {} should have {}", expected, format_percent(kLeastShare));
  }
  return result;
}

}  // namespace

void run_self_test_workload() {
  struct alignas(64) Link {
    const Link* next;
  };
  constexpr size_t kLinks = 1 << 20;
  constexpr size_t kBytes = kLinks * sizeof(Link);
  const Fd memory(::memfd_create(kChainName, MFD_CLOEXEC));
  void* area = MAP_FAILED;
  if (memory && ::ftruncate(memory.get(), kBytes) == 0) {
    area = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  }
  if (area == MAP_FAILED) fail("cannot map 64 MiB: {}; free some memory", errno_text());
  // A generator of full period visits every link, in an order that no prefetcher follows.
  auto* links = static_cast<Link*>(area);
  for (size_t i = 0; i < kLinks; ++i) links[i].next = &links[(i * 1664525 + 1013904223) % kLinks];
  const volatile Link* link = links;
  for (const clock_t end = std::clock() + CLOCKS_PER_SEC * 3 / 4; std::clock() < end;) {
    for (int step = 0; step < 100'000; ++step) link = link->next;
  }
  ::munmap(area, kBytes);
}

SelfTest run_self_test(std::optional<Source> source) {
  const SelfTestFolder folder;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  record::Options options = {.output = folder.file(),
                             .request = {source},
                             .command = {program.string(), "doctor", kWorkloadOption}};
  const record::Summary summary = record::record(perf::real_kernel(), options);
  if (summary.exit_status != 0) {
    return {false, fmt::format("the workload ended with status {}", summary.exit_status)};
  }
  const bool code_only =
      samples_time(summary.run.source()) && !summary.run.events.front().has_addresses;
  const query::Query query = {query::parse_keys(code_only ? "dso" : "dso_daddr")};
  const profile::Profile profile(formats::open_recording(folder.file()), folder.file(),
                                 query.detail());
  SelfTest result = judge_self_test(query::build_report({&profile, 1}, query),
                                    code_only ? program.filename().string() : kChainName);
  if (!result.passed) {
    for (const std::string& note : summary.run.notes) warn(note);
  }
  return result;
}

}  // namespace memprof::cli
