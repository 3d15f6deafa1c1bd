#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/recording.h"
#include "perf/plan/kernel.h"

// What /proc and /sys say, in the form that the kernel's records would have given it.
// A process that has gone yields nothing.

namespace memprof::system {

std::vector<pid_t> list_processes();
std::vector<pid_t> list_threads(pid_t pid);

/// A kRename for each thread.
std::vector<TaskEvent> read_thread_names(pid_t pid, uint64_t time_ns);
std::vector<Mapping> read_mappings(pid_t pid, uint64_t time_ns);
/// From the text of a `maps` file. Malformed lines are skipped.
std::vector<Mapping> parse_mappings(std::string_view maps, pid_t pid, uint64_t time_ns);
/// The kernel image and its modules, if this user may see their addresses.
std::vector<Mapping> read_kernel_mappings();

/// Everything but the latencies.
Machine read_machine(const perf::Kernel& kernel);

std::vector<uint32_t> online_cpus(const perf::Kernel& kernel);

/// The trimmed contents of a small file; empty if it is unreadable.
std::string read_setting(const std::string& path);
/// The value of a `kernel.` sysctl.
std::optional<int64_t> read_sysctl(const perf::Kernel& kernel, std::string_view name);
/// The names in a folder, sorted.
std::vector<std::string> list_folder(const std::string& path);

/// "0-3,8". Throws UsageError.
std::vector<uint32_t> parse_cpu_list(std::string_view list);
/// Its inverse, for CPUs in ascending order.
std::string format_cpu_list(const std::vector<uint32_t>& cpus);

}  // namespace memprof::system
