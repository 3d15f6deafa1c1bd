// Shows the progress of long work on standard error, if that is a terminal.

#include <unistd.h>

#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "base/progress.h"

namespace memprof::cli {
namespace {

/// Lines are short and of our own words, so they neither wrap nor need to be made printable.
void show_progress_line(std::string_view line) {
  static size_t shown_columns = 0;
  // A job in the background would write over what the user is typing.
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (foreground != -1 && foreground != ::getpgrp()) return;
  const std::string text = line.empty() ? "" : fmt::format("memprof: {}", line);
  const std::string padded =
      fmt::format("{:{}}\r", text, std::exchange(shown_columns, text.size()));
  static_cast<void>(std::fputs(padded.c_str(), stderr));
}

const struct ProgressLine {
  ProgressLine() noexcept {
    if (::isatty(STDERR_FILENO) != 0) Progress::set_display(show_progress_line);
  }
} progress_line;

}  // namespace
}  // namespace memprof::cli
