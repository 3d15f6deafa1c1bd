#pragma once

// The only user of ncurses.

#include <cstdio>
#include <optional>

#include "terminal/frame.h"

struct screen;

namespace memprof::terminal {

/// Throws UsageError unless standard output is a terminal that can show a full screen.
void require_terminal();

/// Takes the terminal over, and gives it back when it is destroyed or memprof crashes. It heeds no
/// other signal, so make it while a SignalInbox lives, and before the threads that work for it.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  /// Follows a resize.
  Size size();
  void draw(const Frame& frame);
  /// Nothing if no key comes in that time, or if `wakeup_fd` becomes readable. A terminal that has
  /// gone gives kInterrupt. Ctrl-Z suspends memprof here.
  std::optional<Keystroke> wait_for_key(int milliseconds, int wakeup_fd);

 private:
  void suspend();

  FILE* terminal_;
  ::screen* screen_ = nullptr;
  bool has_colour_ = false;
  Size size_;
  Frame drawn_;
};

}  // namespace memprof::terminal
