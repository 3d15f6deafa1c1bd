#pragma once

#include <string>

#include "record/options.h"

namespace memprof::record {

/// The options with all the processes that --descendants and --cgroup stand for among their `pids`.
/// Throws if the cgroup does not exist, or has no process that this user may sample.
Options with_all_targets(Options options, const std::string& sysfs_root);

/// Empty unless attaching to `pids` leaves out some of their descendants.
std::string note_on_descendants(const std::vector<pid_t>& pids);

}  // namespace memprof::record
