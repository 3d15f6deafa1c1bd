#include "render/writers/escape.h"

#include <algorithm>

#include "base/text.h"

namespace memprof::render {

void append_csv_cell(std::string_view text, std::string& out) {
  std::string escaped;
  if (!is_plain_text(text)) text = escaped = printable(text);
  const auto has = [text](char letter) { return text.find(letter) != std::string_view::npos; };
  // Some spreadsheets split at semicolons.
  const bool quoted = has('"') || has(',') || has(';');
  if (quoted) out += '"';
  const bool negative_number = text.starts_with('-') && parse_unsigned(text.substr(1)).has_value();
  if (trim(text).substr(0, 1).find_first_of("=+-@") == 0 && !negative_number) out += '\'';
  if (has('"')) {
    for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  } else {
    out += text;
  }
  if (quoted) out += '"';
}

std::string markdown_code(std::string_view text) {
  if (text.empty()) return {};
  std::string body;
  for (const char letter : printable(text)) {
    // A backslash before the pipe's own would undo its escape.
    if (letter == '|') body += body.ends_with('\\') ? " \\" : "\\";
    body += letter;
  }
  const std::string fence(std::ranges::count(body, '`') + 1, '`');
  const std::string padding = fence.size() > 1 ? " " : "";
  return fence + padding + body + padding + fence;
}

std::string markdown_text(std::string_view text) {
  constexpr std::string_view kMarkup = "\\`*_[]<>|&~#!@$";
  std::string out;
  for (const char letter : printable(text)) {
    if (kMarkup.find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return out;
}

}  // namespace memprof::render
