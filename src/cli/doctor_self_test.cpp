#include "cli/doctor_self_test.h"

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "cli/doctor_workload.h"
#include "formats/open.h"
#include "record/session.h"

namespace memprof::cli {
namespace {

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

}  // namespace

SelfTest judge_self_test(const std::string& path) {
  const profile::Profile profile(formats::open_recording(path), path, naming::Detail::kSymbols);
  return {profile.run(), check_workload(profile)};
}

SelfTest run_self_test(std::optional<Source> source) {
  const SelfTestFolder folder;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  record::Options options = {.output = folder.file(),
                             .request = {source},
                             .command = {program.string(), "doctor", kWorkloadOption}};
  const record::Summary summary = record::record(perf::real_kernel(), options);
  if (summary.exit_status != 0) {
    return {summary.run,
            {{"workload", SelfCheck::Outcome::kFailed,
              fmt::format("it ended with status {}", summary.exit_status)}}};
  }
  SelfTest test = judge_self_test(folder.file());
  options.dry_run = true;
  test.attributes = record::record(perf::real_kernel(), options).plan;
  return test;
}

}  // namespace memprof::cli
