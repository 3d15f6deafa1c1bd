#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/command.h"
#include "support/paths.h"

// A sanitizer's shadow memory is terabytes of address space.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_UNDER_SANITIZERS() GTEST_SKIP() << "a sanitizer cannot start under a memory cap"
#else
#define SKIP_UNDER_SANITIZERS() static_cast<void>(0)
#endif

namespace memprof::test {

/// Every command that prints what is in `path`, in every format that is meant for a terminal.
inline std::vector<Arguments> reading_commands(const std::string& path) {
  std::vector<Arguments> commands = {{"convert", "--to", "folded", "-i", path}};
  for (const std::string format : {"text", "json", "csv", "markdown"}) {
    for (const std::string name : {"report", "script", "c2c", "layout", "annotate"}) {
      commands.push_back({name, "--format", format, "-i", path});
    }
    commands.push_back({"report", "--sort",
                        "comm,dso,sym,srcline,dso_daddr,symbol_daddr,type,field", "--format",
                        format, "-i", path});
    commands.push_back({"diff", "--format", format, path, path});
  }
  return commands;
}

/// With 1 GB of address space and that much CPU time, which a busy machine does not stretch.
/// Each thread's stack and arena take address space, so their number is fixed.
inline Outcome run_capped(const Arguments& arguments, int cpu_seconds) {
  return run(Arguments{"env", "MEMPROF_THREADS=2", "prlimit", "--as=1000000000", "--core=0",
                       "--cpu=" + std::to_string(cpu_seconds), memprof_path()} +
             arguments);
}

}  // namespace memprof::test
