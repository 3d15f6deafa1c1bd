#include "cli/reruns.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "cli/command.h"
#include "record/session.h"

namespace memprof::cli {

Reruns::Reruns()
    : own_output_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)),
      input_offset_(::lseek(STDIN_FILENO, 0, SEEK_CUR)),
      folder_(std::filesystem::temp_directory_path() / "memprof-XXXXXX") {
  if (!own_output_) fail_file("write", "standard output");
  if (::mkdtemp(folder_.data()) == nullptr) fail_file("create", folder_);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  if (input_offset_ >= 0) return;
  if (int waiting = 0; ::ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
    warn(
        "a pipe cannot be read once for each run, so the command gets no input; give it a file "
        "with <");
  }
  ::close(STDIN_FILENO);
  if (::open("/dev/null", O_RDONLY) != STDIN_FILENO)
    warn("cannot open /dev/null for the command's input");
}

Reruns::~Reruns() {
  ::dup2(own_output_.get(), STDOUT_FILENO);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Reruns::rewind_input() const {
  if (input_offset_ >= 0) ::lseek(STDIN_FILENO, input_offset_, SEEK_SET);
}

record::Summary Reruns::record(record::Options options) {
  options.output = recording_path();
  options.tell = [this](const std::string& line) {
    if (std::ranges::find(told_, line) == told_.end()) say(told_.emplace_back(line));
  };
  rewind_input();
  return record::record(perf::real_kernel(), options);
}

}  // namespace memprof::cli
