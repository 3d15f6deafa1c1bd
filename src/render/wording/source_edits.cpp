#include "render/wording/source_edits.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "base/text.h"

namespace memprof::render {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
/// A loop's backward branch may belong to its last line, and its head is then found above.
constexpr uint32_t kMostLinesBack = 40;

std::string_view line_in(const SourceText& text, uint32_t number) {
  return number != 0 && number <= text.lines.size() ? trim(text.lines[number - 1]) : "";
}

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

size_t find_word(std::string_view text, std::string_view word, size_t from = 0) {
  if (word.empty()) return kNowhere;
  for (size_t at = text.find(word, from); at != kNowhere; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_word_letter(text[at - 1])) &&
        (end == text.size() || !is_word_letter(text[end])))
      return at;
  }
  return kNowhere;
}

std::string replace_word(std::string text, std::string_view word, std::string_view other) {
  for (size_t at = find_word(text, word); at != kNowhere;
       at = find_word(text, word, at + other.size())) {
    text.replace(at, word.size(), other);
  }
  return text;
}

/// Just past the bracket that closes the one at `open`.
size_t end_of_brackets(std::string_view text, size_t open) {
  int depth = 0;
  for (size_t at = open; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '[') ++depth;
    if ((text[at] == ')' || text[at] == ']') && --depth == 0) return at + 1;
  }
  return kNowhere;
}

/// "for (int i = 0; i < n; i++)", "for i in 0..n" or "do i = 1, n", without its body.
std::string_view loop_head(std::string_view line) {
  if (find_word(line, "for") != 0 && find_word(upper_case(line), "DO") != 0) return {};
  const size_t open = line.find_first_not_of(' ', 3);
  if (open != kNowhere && line[open] == '(') return line.substr(0, end_of_brackets(line, open));
  return trim(line.substr(0, line.find('{')));
}

/// The word before the head's first `=`, `:=` or `in`.
std::string_view loop_counter(std::string_view head) {
  const size_t mark = std::min({head.find('='), head.find(":="), find_word(head, "in")});
  if (mark == kNowhere) return {};
  const std::string_view before = trim(head.substr(0, mark));
  return before.substr(std::find_if_not(before.rbegin(), before.rend(), is_word_letter).base() -
                       before.begin());
}

/// The variable with its subscript, as the line has it.
std::string_view subscripted(std::string_view line, std::string_view variable) {
  for (size_t at = find_word(line, variable); at != kNowhere;
       at = find_word(line, variable, at + 1)) {
    const size_t open = at + variable.size();
    if (open == line.size() || (line[open] != '[' && line[open] != '(')) continue;
    const size_t end = end_of_brackets(line, open);
    // What leads to a member, as in `graph->edges[i]`, is a part of it.
    while (at != 0 && (is_word_letter(line[at - 1]) ||
                       std::string_view(".%>").find(line[at - 1]) != kNowhere)) {
      at -= line[at - 1] == '>' && at >= 2 ? 2 : 1;
    }
    return end == kNowhere ? "" : line.substr(at, end - at);
  }
  return {};
}

/// Replaces a name that the line assigns with what it assigns.
std::string substitute(std::string expression, std::string_view line) {
  const size_t equals = line.find(" = ");
  const std::string_view name = loop_counter(line);
  if (equals == kNowhere || name.empty() || !loop_head(line).empty()) return expression;
  const std::string_view value = line.substr(equals + 3, line.find(';', equals) - equals - 3);
  if (find_word(value, name) != kNowhere) return expression;
  const bool is_whole_index = expression.find(fmt::format("[{}]", name)) != kNowhere;
  return replace_word(std::move(expression), name,
                      is_whole_index ? std::string(value) : fmt::format("({})", value));
}

}  // namespace

std::vector<std::string> swapped_loops(const SourceText& text, uint32_t outer_line,
                                       uint32_t inner_line, uint32_t access_line) {
  const std::string_view outer = loop_head(line_in(text, outer_line));
  const std::string_view inner = loop_head(line_in(text, inner_line));
  if (outer.empty() || inner.empty()) return {};
  std::string_view body = line_in(text, access_line);
  if (access_line == inner_line) body = trim(body.substr(inner.size()));
  return {std::string(inner), fmt::format("  {}", outer), fmt::format("    {}", body)};
}

std::optional<std::string> later_element(const SourceText& text, std::string_view variable,
                                         uint32_t loop_line, uint32_t access_line,
                                         uint64_t distance) {
  const uint32_t highest = loop_line != 0 && loop_line <= access_line
                               ? loop_line
                               : access_line - std::min(access_line, kMostLinesBack);
  std::string element;
  for (uint32_t number = access_line; number >= highest && number != 0; --number) {
    const std::string_view line = line_in(text, number);
    element =
        element.empty() ? std::string(subscripted(line, variable)) : substitute(element, line);
    const std::string_view counter = loop_counter(loop_head(line));
    if (find_word(element, counter) == kNowhere) continue;
    const std::string later = fmt::format("{} + {}", counter, distance);
    const bool is_whole_index = element.find(fmt::format("[{}]", counter)) != kNowhere ||
                                element.find(fmt::format("({})", counter)) != kNowhere;
    return replace_word(element, counter, is_whole_index ? later : "(" + later + ")");
  }
  return std::nullopt;
}

}  // namespace memprof::render
