#pragma once

// Google Benchmark runs each benchmark for a time, so its cost says nothing without its iterations.
// The library writes those to a file that its environment names, and the program is not changed.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace memprof::record {

/// The run of a benchmark that the library reports, which is the last of those that it tries.
struct BenchmarkResult {
  std::string name;
  double iterations = 0;
  double cpu_ns = 0;  ///< Of all the iterations, as is the next.
  double real_ns = 0;
};

class BenchmarkFile {
 public:
  /// Nothing unless a word of the command is a program that has the library.
  static std::optional<BenchmarkFile> for_command(std::span<const std::string> command);

  /// `environment` (NAME=VALUE) with what makes the library write the file, unless its user has.
  std::vector<std::string> added_to(std::vector<std::string> environment) const;
  /// In the order in which they ran. Empty if the file is missing or is not JSON.
  std::vector<BenchmarkResult> read() const;

 private:
  Fd scratch_;  ///< Empty if the user has named a file.
  std::string path_;
};

}  // namespace memprof::record
