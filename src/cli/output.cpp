#include "cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace memprof::cli {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Output::Output(const std::string& path) : inherited_pipe_handler_(std::signal(SIGPIPE, SIG_IGN)) {
  if (!path.empty() && path != "-") file_.emplace(path, 0666);
}

Output::~Output() {
  static_cast<void>(std::signal(SIGPIPE, inherited_pipe_handler_));
}

int Output::fd() const {
  return file_ ? file_->fd() : STDOUT_FILENO;
}

bool Output::is_terminal() const {
  return ::isatty(fd()) != 0;
}

render::TextStyle Output::style() const {
  winsize window = {};
  const bool sized = ::ioctl(fd(), TIOCGWINSZ, &window) == 0 && window.ws_col != 0;
  const size_t otherwise =
      parse_unsigned(environment_value("COLUMNS")).value_or(is_terminal() ? 80 : 0);
  return {.columns = sized ? window.ws_col : std::min<size_t>(otherwise, UINT16_MAX),
          .colour = is_terminal() && environment_value("NO_COLOR").empty() &&
                    environment_value("TERM") != "dumb"};
}

void Output::write(std::string_view text) {
  constexpr size_t kBufferBytes = 1 << 16;
  if (buffer_.size() + text.size() >= kBufferBytes) flush();
  if (text.size() >= kBufferBytes) return send(text);
  buffer_ += text;
}

void Output::flush() {
  send(buffer_);
  buffer_.clear();
}

void Output::send(std::string_view text) {
  for (std::string_view rest = text; wanted_ && !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd(), rest.data(), rest.size()));
    if (count >= 0) {
      rest.remove_prefix(count);
    } else if (errno == EPIPE) {
      wanted_ = false;
    } else {
      fail_file("write", file_ ? std::string_view(file_->path()) : "standard output");
    }
  }
}

void Output::finish(const render::Result& result, render::Format format) {
  render::write_result(result, format, style(), emitter());
  finish();
}

void Output::finish() {
  flush();
  if (file_) file_->publish();
}

}  // namespace memprof::cli
