#pragma once

#include <string>
#include <vector>

namespace memprof::test {

using Arguments = std::vector<std::string>;

struct Outcome {
  int status = 0;  ///< The exit status, or 128 + signal.
  std::string out;
  std::string err;
};

/// Runs a command to its end, with no input, in `folder` if one is given.
Outcome run(const Arguments& command, const std::string& folder = {});
Outcome run_shell(const std::string& script, const std::string& folder = {});
Outcome run_memprof(const Arguments& arguments, const std::string& folder = {});

Arguments operator+(Arguments first, const Arguments& second);

}  // namespace memprof::test
