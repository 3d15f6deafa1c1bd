#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace memprof::system {

struct ProcessStatus {
  bool running = false;  ///< False for a zombie.
  /// CPU time in the kernel, with that of the children that it has waited for.
  uint64_t kernel_ns = 0;
  // The addresses of its command line.
  uint64_t arguments_start = 0;
  uint64_t arguments_end = 0;
};

/// Nothing if there is no such process.
std::optional<ProcessStatus> read_process_status(pid_t pid);

/// CPU time in the kernel of the whole machine since it booted.
uint64_t system_kernel_ns();

}  // namespace memprof::system
