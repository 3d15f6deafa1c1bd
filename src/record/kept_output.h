#pragma once

#include <cstdint>
#include <string>

#include "base/file.h"
#include "system/program.h"

namespace memprof::record {

/// Throws UsageError unless it is a regular expression.
void check_work_pattern(const std::string& pattern);

/// Scratch files in place of a program's standard output and error.
class KeptOutput {
 public:
  system::Streams streams(int input = 0) const { return {input, output_.get(), errors_.get()}; }

  /// Writes each to memprof's own.
  void pass_on() const;
  /// Of standard output.
  uint64_t digest() const;
  std::string last_error() const;
  /// The sum of the numbers that the pattern's first group, or else all of it, matches in each
  /// line.
  double work(const std::string& pattern) const;

 private:
  Fd output_ = open_scratch_file();
  Fd errors_ = open_scratch_file();
};

}  // namespace memprof::record
