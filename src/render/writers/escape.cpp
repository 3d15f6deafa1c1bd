#include "render/writers/escape.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace memprof::render {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view start = trim(cell).substr(0, 1);
  const bool negative_number = cell.starts_with('-') && parse_unsigned(text.substr(1)).has_value();
  if (start.find_first_of("=+-@") == 0 && !negative_number) cell.insert(0, 1, '\'');
  // Some spreadsheets split at semicolons.
  const auto has = [&](char letter) { return cell.find(letter) != std::string::npos; };
  if (!has('"')) return has(',') || has(';') ? '"' + std::move(cell) + '"' : std::move(cell);
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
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
