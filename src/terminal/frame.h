#pragma once

// What passes between the explorer and a terminal. Neither knows the other.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "render/writers/result.h"

namespace memprof::terminal {

struct Size {
  size_t columns = 80;
  size_t lines = 24;

  bool operator==(const Size&) const = default;
};

struct Line {
  std::string text;  ///< Printable. It is cut at the screen's edge.
  render::Ink ink = render::Ink::kPlain;
  bool is_reversed = false;

  bool operator==(const Line&) const = default;
};

using Frame = std::vector<Line>;

struct Keystroke {
  enum class Kind : uint8_t {
    kByte,
    kUp,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kEnter,
    kEscape,
    kErase,
    kInterrupt
  };

  Kind kind = Kind::kByte;
  char byte = 0;
};

}  // namespace memprof::terminal
