#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.h"
#include "record/options.h"

namespace memprof::cli {

/// The setting for a command that is run many times. While it lives, what the command prints goes
/// to standard error. Each run reads standard input from the same place if that is a file, and
/// otherwise gets none.
class Reruns {
 public:
  Reruns();
  Reruns(const Reruns&) = delete;
  Reruns& operator=(const Reruns&) = delete;
  ~Reruns();

  void rewind_input() const;
  /// Records a run into `recording_path`, and tells each of the recorder's notes once.
  record::Summary record(record::Options options);
  std::string recording_path() const { return folder_ + "/run.data"; }

 private:
  std::vector<std::string> told_;
  Fd own_output_;
  off_t input_offset_;
  std::string folder_;
};

}  // namespace memprof::cli
