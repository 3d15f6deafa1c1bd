#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/recording.h"
#include "perf/plan/request.h"
#include "system/program.h"

namespace memprof::record {

struct Options {
  std::string output = "memprof.data";
  perf::Request request;

  /// The program to start. With `pids` it is not profiled, and only sets how long to record.
  std::vector<std::string> command;
  system::Streams streams = system::kOwnStreams;
  std::vector<pid_t> pids;
  bool descendants = false;          ///< Also those that the processes have already started.
  std::vector<std::string> cgroups;  ///< Their processes, as if they were among `pids`.
  bool all_cpus = false;
  std::vector<uint32_t> cpus;

  bool heap = true;
  bool every_block = false;
  std::vector<std::string> alloc_wrappers;
  std::optional<bool> probe;  ///< Empty leaves it to memprof.
  std::string work_pattern;   ///< Finds the amount of work in the program's output.

  uint64_t delay_ns = 0;
  std::optional<uint64_t> duration_ns;
  bool dry_run = false;

  /// Gets the lines that the user should see while the recording is made.
  std::function<void(const std::string&)> tell = [](const std::string&) {};
};

struct Summary {
  int exit_status = 0;  ///< The program's, or 128 + signal.
  Run run;
  std::string reason;    ///< Why this source was taken; empty if the user chose it.
  uint64_t samples = 0;  ///< That have a cost.
  std::vector<uint64_t> samples_by_event;
  uint64_t file_bytes = 0;
  std::string plan;  ///< For a dry run: what would have been opened.
};

}  // namespace memprof::record
