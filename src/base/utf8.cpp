#include "base/utf8.h"

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace memprof {

Glyph first_glyph(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {.code = lead, .valid = true};

  static const auto utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto previous = ::uselocale(utf8);
  wchar_t wide = 0;
  std::mbstate_t state = {};
  const size_t bytes = std::mbrtowc(&wide, text.data(), text.size(), &state);
  const int columns = ::wcwidth(wide);
  ::uselocale(previous);

  const auto code = static_cast<char32_t>(wide);
  if (bytes > 4 || code > 0x10ffff) return {};
  return {code, bytes, static_cast<size_t>(std::max(columns, 0)), true};
}

size_t display_width(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    columns += glyph.columns;
    text.remove_prefix(glyph.bytes);
  }
  return columns;
}

}  // namespace memprof
