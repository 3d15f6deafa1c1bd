#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.h"

namespace memprof {

/// A file that takes its name only when `publish` is called, so that a failure leaves the earlier
/// file as it was. A device or a pipe is written directly.
class OutputFile {
 public:
  enum class Earlier : uint8_t { kReplace, kKeepAsOld };

  OutputFile(std::string path, mode_t mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  int fd() const { return file_.get(); }
  const std::string& path() const { return path_; }

  /// Writing may go on afterwards.
  void publish(Earlier earlier = Earlier::kReplace);

 private:
  std::string path_;
  std::string target_;     ///< `path_` with its symbolic links followed.
  std::string temporary_;  ///< Empty once the file has its name.
  Fd file_;
};

}  // namespace memprof
