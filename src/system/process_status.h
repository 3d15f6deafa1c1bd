#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace memprof::system {

/// Of a process, with the children that it has waited for.
struct CpuUsage {
  uint64_t user_ns = 0;
  uint64_t kernel_ns = 0;
  uint64_t children_user_ns = 0;  ///< A part of `user_ns`.
  uint64_t minor_faults = 0;
};

struct ProcessStatus {
  std::string name;
  pid_t parent = 0;
  bool running = false;  ///< False for a zombie.
  bool exiting = false;  ///< Its main thread has begun to exit.
  CpuUsage usage;
  // The addresses of its command line; 0 unless this user may inspect it.
  uint64_t arguments_start = 0;
  uint64_t arguments_end = 0;
};

/// Nothing if there is no such process.
std::optional<ProcessStatus> read_process_status(pid_t pid);

/// Those of its main thread.
std::vector<pid_t> list_children(pid_t pid);

/// The CPU times of the whole machine since it booted.
CpuUsage read_system_usage();

}  // namespace memprof::system
