#include "render/writers/shorten.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "base/utf8.h"

namespace memprof::render {
namespace {

constexpr std::string_view kEllipsis = "…";

void erase_all(std::string& name, std::string_view noise) {
  for (size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at)) {
    name.erase(at, noise.size());
  }
}

/// Replaces the template arguments that are nested deeper than `levels`.
std::string fold_templates(std::string_view name, int levels) {
  std::string out;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    // A call path has "<- " between its functions.
    const bool in_operator = out.ends_with("operator") || out.ends_with("operator<") ||
                             name.substr(at).starts_with("<- ");
    if (letter == '>' && depth > 0) --depth;
    if (depth <= levels) out += letter;
    if (letter == '<' && !in_operator && depth++ == levels) out += kEllipsis;
  }
  return out;
}

/// Drops the outermost scope of the first name that has two or more.
bool drop_scope(std::string& name) {
  const size_t first = name.find("::");
  if (first == std::string::npos || name.find("::", first + 2) == std::string::npos) return false;
  const size_t start = name.find_last_of(" (<", first) + 1;
  if (name.find('>', start) < first) return false;
  name.erase(start, first + 2 - start);
  return true;
}

std::string cut_middle(std::string_view name, size_t columns) {
  std::vector<Glyph> glyphs;
  for (std::string_view rest = name; !rest.empty(); rest.remove_prefix(glyphs.back().bytes)) {
    glyphs.push_back(first_glyph(rest));
  }
  const auto bytes_within = [](auto glyph, const auto& end, size_t room) {
    size_t bytes = 0;
    for (; glyph != end && glyph->columns <= room; ++glyph) {
      room -= glyph->columns;
      bytes += glyph->bytes;
    }
    return bytes;
  };
  const size_t room = std::max<size_t>(columns, 1) - 1;
  const size_t head = bytes_within(glyphs.begin(), glyphs.end(), room / 2);
  const size_t tail = bytes_within(glyphs.rbegin(), glyphs.rend(), room - room / 2);
  return std::string(name.substr(0, head))
      .append(kEllipsis)
      .append(name.substr(name.size() - tail));
}

}  // namespace

std::string shorten(std::string name, size_t columns) {
  const auto fits = [&] { return display_width(name) <= columns; };
  if (fits()) return name;
  for (const auto* noise : {"(anonymous namespace)::", "__cxx11::", "__1::", "__detail::"}) {
    erase_all(name, noise);
  }
  for (int levels = 2; levels >= 0 && !fits(); --levels) name = fold_templates(name, levels);
  for (int scopes = 0; scopes < 8 && !fits() && drop_scope(name); ++scopes) {
  }
  return fits() ? name : cut_middle(name, columns);
}

std::string wrap(std::string_view prose, size_t columns, std::string_view indent) {
  if (columns == 0) return std::string(prose) + '\n';
  std::string out;
  size_t used = 0;
  for (const std::string_view word : split(prose, ' ')) {
    const std::string fitted =
        shorten(std::string(word), columns - std::min(columns, indent.size()));
    const size_t width = display_width(fitted);
    if (used != 0 && used + 1 + width > columns) {
      out.append("\n").append(indent);
      used = indent.size();
    } else if (used != 0) {
      out += ' ';
      ++used;
    }
    out += fitted;
    used += width;
  }
  return out + '\n';
}

}  // namespace memprof::render
