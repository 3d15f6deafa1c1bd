#pragma once

#include <string>
#include <string_view>

#include "support/command.h"
#include "support/paths.h"

namespace memprof::test {

/// A shell in a pseudo-terminal of 80 by 24, which tmux draws. memprof is on its PATH.
class Pane {
 public:
  explicit Pane(const TempDir& folder);
  Pane(const Pane&) = delete;
  Pane& operator=(const Pane&) = delete;
  ~Pane();

  Outcome tmux(const Arguments& arguments) const;
  /// Each is text, or tmux's name of a key.
  void press(const Arguments& keys) const { tmux(Arguments{"send-keys"} + keys); }
  /// The screen, once it has that text. Throws with the screen if that does not come.
  std::string wait_for(std::string_view text) const;

 private:
  std::string socket_;
};

}  // namespace memprof::test
