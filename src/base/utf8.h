#pragma once

#include <cstddef>
#include <string_view>

namespace memprof {

struct Glyph {
  char32_t code = 0;
  size_t bytes = 1;
  size_t columns = 1;  ///< On a terminal.
  bool valid = false;  ///< False for a byte that starts no UTF-8 character.
};

/// The first character of `text`, which is not empty. The user's locale plays no part.
Glyph first_glyph(std::string_view text);

/// The columns that `text` takes on a terminal.
size_t display_width(std::string_view text);

}  // namespace memprof
