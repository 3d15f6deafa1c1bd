#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace memprof::record {

/// Gets the agent library into a program that is about to start.
class Injection {
 public:
  /// An empty `library` is found from memprof's own path. Throws if it is not installed there.
  explicit Injection(const std::string& library);

  /// `environment` (NAME=VALUE) with what makes a program load the agent, and the agent find the
  /// shared memory that `link` names.
  std::vector<std::string> preload_into(std::vector<std::string> environment,
                                        const std::string& link) const;

 private:
  std::string library_;
  Fd library_file_;
};

}  // namespace memprof::record
