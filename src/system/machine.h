#pragma once

// The machine that memprof runs on. `sysfs_root` is /sys, or what stands for it.

#include <cstdint>
#include <string>
#include <vector>

#include "model/recording.h"

namespace memprof::system {

/// Everything but the latencies.
Machine read_machine(const std::string& sysfs_root);

/// Throws if they cannot be read.
std::vector<uint32_t> online_cpus(const std::string& sysfs_root);

}  // namespace memprof::system
