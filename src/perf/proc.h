#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/recording.h"
#include "perf/kernel.h"

// What /proc and /sys say, in the form that the kernel's records would have given it.
// A process that has gone yields nothing.

namespace memprof::perf {

std::vector<pid_t> list_processes();
std::vector<pid_t> list_threads(pid_t pid);

/// A kRename for each thread.
std::vector<TaskEvent> read_thread_names(pid_t pid, uint64_t time_ns);
std::vector<Mapping> read_mappings(pid_t pid, uint64_t time_ns);
/// The kernel image and its modules, if this user may see their addresses.
std::vector<Mapping> read_kernel_mappings();

/// Everything but the latencies.
Machine read_machine(const Kernel& kernel);

/// "0-3,8". Throws UsageError.
std::vector<uint32_t> parse_cpu_list(std::string_view list);

}  // namespace memprof::perf
