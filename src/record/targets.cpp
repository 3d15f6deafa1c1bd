#include "record/targets.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "system/process_status.h"
#include "system/processes.h"

namespace memprof::record {
namespace {

/// Not a kernel thread, another user's process, or memprof itself.
bool can_sample(pid_t pid) {
  const auto status = system::read_process_status(pid);
  return pid != ::getpid() && status && status->running && status->arguments_start != 0;
}

/// Those that are not among `pids` themselves.
std::vector<pid_t> descendants_of(const std::vector<pid_t>& pids) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : system::list_processes()) {
    const auto status = system::read_process_status(pid);
    if (status && pid != ::getpid() && std::ranges::count(pids, pid) == 0)
      children.emplace(status->parent, pid);
  }
  std::vector<pid_t> family = pids;
  for (size_t next = 0; next < family.size(); ++next) {
    while (const auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  family.erase(family.begin(), family.begin() + std::ssize(pids));
  std::erase_if(family, std::not_fn(can_sample));
  return family;
}

/// With those of the groups beneath it.
std::vector<pid_t> members_of(const std::string& cgroup, const std::string& sysfs_root) {
  namespace fs = std::filesystem;
  const std::string mount = sysfs_root + "/fs/cgroup/";
  const std::string name = cgroup.starts_with(mount) ? cgroup.substr(mount.size()) : cgroup;
  std::error_code error;
  // The first is cgroup v2's mount, and the others are those beside v1.
  for (const char* hierarchy : {"", "unified/", "perf_event/"}) {
    const fs::path folder = mount + hierarchy + name;
    if (!fs::exists(folder / "cgroup.procs", error)) continue;
    std::vector<pid_t> pids;
    for (const fs::path& path : fs::recursive_directory_iterator(
             folder, fs::directory_options::skip_permission_denied, error)) {
      const std::string text =
          path.filename() == "cgroup.procs" ? read_file(path).value_or("") : "";
      for (const std::string_view line : split(text, '\n'))
        pids.push_back(static_cast<pid_t>(parse_unsigned(line).value_or(0)));
    }
    std::erase_if(pids, std::not_fn(can_sample));
    if (pids.empty())
      fail("the cgroup {} has no process that you may sample; check its name, or run as root",
           cgroup);
    return pids;
  }
  fail("there is no cgroup {}; give its path under {}, as /proc/PID/cgroup shows it", cgroup,
       mount);
}

}  // namespace

Options with_all_targets(Options options, const std::string& sysfs_root) {
  std::vector<pid_t>& pids = options.pids;
  for (const std::string& cgroup : options.cgroups)
    std::ranges::copy(members_of(cgroup, sysfs_root), std::back_inserter(pids));
  // perf wants -a beside --cgroup, where it adds nothing.
  if (!options.cgroups.empty()) options.all_cpus = false;
  if (options.descendants) std::ranges::copy(descendants_of(pids), std::back_inserter(pids));
  std::ranges::sort(pids);
  pids.erase(std::ranges::unique(pids).begin(), pids.end());
  return options;
}

std::string note_on_descendants(const std::vector<pid_t>& pids) {
  const size_t count = pids.empty() ? 0 : descendants_of(pids).size();
  if (count == 0) return {};
  return fmt::format("{} that the process had already started {} left out; add --descendants",
                     count == 1 ? "1 process" : fmt::format("{} processes", count),
                     count == 1 ? "is" : "are");
}

}  // namespace memprof::record
