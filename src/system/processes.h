#pragma once

// What /proc says of running processes, in the form that the kernel's records would have given it.
// A process that has gone yields nothing.

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/process.h"

namespace memprof::system {

std::vector<pid_t> list_processes();
std::vector<pid_t> list_threads(pid_t pid);

/// A kRename for each thread.
std::vector<TaskEvent> read_thread_names(pid_t pid, uint64_t time_ns);
std::vector<Mapping> read_mappings(pid_t pid, uint64_t time_ns);
/// From the text of a `maps` file. Malformed lines are skipped.
std::vector<Mapping> parse_mappings(std::string_view maps, pid_t pid, uint64_t time_ns);

}  // namespace memprof::system
