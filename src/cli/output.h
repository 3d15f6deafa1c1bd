#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/output_file.h"
#include "render/writers/write.h"

namespace memprof::cli {

/// Where a command's result goes: standard output, or a file that appears only when it is whole.
class Output {
 public:
  /// An empty path or "-" is standard output.
  explicit Output(const std::string& path);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  bool is_terminal() const;
  /// Fits the terminal, or else $COLUMNS. Colour is for terminals, unless $NO_COLOR is set.
  render::TextStyle style() const;

  void write(std::string_view text);
  render::Emit emitter() {
    return [this](std::string_view text) { write(text); };
  }
  /// False once the reader of a pipe has gone. That is no error: the rest is dropped.
  bool wanted() const { return wanted_; }
  void finish();
  /// Writes a result, and finishes.
  void finish(const render::Result& result, render::Format format);

 private:
  int fd() const;
  void flush();
  void send(std::string_view text);

  std::optional<OutputFile> file_;
  std::string buffer_;
  bool wanted_ = true;
  void (*inherited_pipe_handler_)(int);
};

}  // namespace memprof::cli
