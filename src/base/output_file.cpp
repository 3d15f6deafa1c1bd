#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace memprof {

OutputFile::OutputFile(std::string path, mode_t mode) : path_(std::move(path)), target_(path_) {
  struct stat status = {};
  if (::stat(path_.c_str(), &status) == 0) {
    std::error_code error;
    target_ = std::filesystem::canonical(path_, error);
    // /dev/stdout may lead to a regular file, which the shell has opened already.
    if (error || !S_ISREG(status.st_mode) || path_.starts_with("/dev/std") ||
        path_.starts_with("/dev/fd/")) {
      file_ = Fd(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
      if (!file_) fail_file("write", path_);
      return;
    }
  }
  std::string temporary = target_ + ".XXXXXX";
  file_ = Fd(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file_) fail_file("write", path_);
  temporary_ = temporary;
  const mode_t mask = ::umask(0);
  ::umask(mask);
  ::fchmod(file_.get(), mode & ~mask);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::publish(Earlier earlier) {
  if (temporary_.empty()) return;
  const std::string old = target_ + ".old";
  if (earlier == Earlier::kKeepAsOld && ::rename(target_.c_str(), old.c_str()) != 0 &&
      errno != ENOENT) {
    fail_file("keep the earlier recording as", old);
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail_file("write", path_);
  temporary_.clear();
}

}  // namespace memprof
