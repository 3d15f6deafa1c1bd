#include "record/empty_cause.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "base/clock.h"

namespace memprof::record {
namespace {

/// /proc counts CPU time in ticks of 10 ms, so less than two of them may be next to nothing.
constexpr uint64_t kNoticeableNs = 20 * kMillisecondNs;

/// The kernel takes a process's perf events away when an exec makes it undumpable, as these do: see
/// PR_SET_DUMPABLE in prctl(2).
std::optional<EmptyCause> privilege_of(const std::string& executable) {
  struct stat file = {};
  struct statvfs mount = {};
  if (::stat(executable.c_str(), &file) != 0 || ::statvfs(executable.c_str(), &mount) != 0) {
    return std::nullopt;
  }
  if (::access(executable.c_str(), R_OK) != 0) return EmptyCause::kUnreadable;
  if ((mount.f_flag & ST_NOSUID) != 0) return std::nullopt;
  if (((file.st_mode & S_ISUID) != 0 && file.st_uid != ::getuid()) ||
      ((file.st_mode & S_ISGID) != 0 && file.st_gid != ::getgid())) {
    return EmptyCause::kSetId;
  }
  if (::getuid() != 0 && ::getxattr(executable.c_str(), "security.capability", nullptr, 0) > 0) {
    return EmptyCause::kFileCapabilities;
  }
  return std::nullopt;
}

/// For processes that ran in user mode for long enough to be sampled.
EmptyCause why_unseen(const Options& options, const Run& run, const ProcSource::Usage& usage) {
  const perf::Request& request = options.request;
  if (!options.cpus.empty()) return EmptyCause::kOtherCpus;
  if (!options.pids.empty() && usage.children_user_ns > usage.user_ns / 2) {
    return EmptyCause::kChildren;
  }
  if (request.period || request.frequency_hz) return EmptyCause::kLowRate;
  if (run.source() == Source::kSignal) return EmptyCause::kNoAgent;
  return samples_time(run.source()) ? EmptyCause::kHidden : EmptyCause::kNoSuchEvent;
}

}  // namespace

EmptyCause find_empty_cause(const Options& options, const std::string& executable, const Run& run,
                            const ProcSource::Usage& usage) {
  const Losses lost = run.losses();
  if (lost.ring + lost.hardware != 0) return EmptyCause::kLost;
  if (!usage.is_started) return EmptyCause::kDelay;
  const bool follows_command = options.pids.empty() && !options.all_cpus;
  if (const auto privilege = follows_command ? privilege_of(executable) : std::nullopt) {
    return *privilege;
  }
  if (usage.user_ns >= std::max(kNoticeableNs, usage.kernel_ns / 16)) {
    return why_unseen(options, run, usage);
  }
  if (usage.kernel_ns >= kNoticeableNs) return EmptyCause::kInKernel;
  if (usage.has_unsampled_children) return EmptyCause::kChildren;
  if (usage.elapsed_ns >= 5 * kNoticeableNs) return EmptyCause::kAsleep;
  return options.cpus.empty() ? EmptyCause::kTooShort : EmptyCause::kOtherCpus;
}

}  // namespace memprof::record
