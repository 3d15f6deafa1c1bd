#include "base/text.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "render/writers/grid.h"
#include "render/writers/passages.h"
#include "render/writers/shorten.h"
#include "render/writers/write.h"

namespace memprof::render {
namespace {

std::string painted_lines(std::string_view sentence, Ink ink, const TextStyle& style) {
  std::string lines = wrap(printable(sentence), style.columns, "  ");
  lines.pop_back();
  return style.paint(lines, ink) + '\n';
}

std::string text_of(const Paragraph& paragraph, const TextStyle& style) {
  std::string text;
  for (const std::string& sentence : paragraph.sentences) {
    text += painted_lines(sentence, paragraph.ink, style);
  }
  return text;
}

std::string text_of(const Headline& headline, const TextStyle& style) {
  return painted_lines(headline.sentence, headline.ink, style);
}

std::string text_of(const NameHeading& heading, const TextStyle& style) {
  const size_t room = style.columns != 0 ? style.columns : SIZE_MAX;
  return style.paint(shorten(printable(heading.name), room), Ink::kBold) + '\n' +
         wrap(printable(heading.description), style.columns);
}

std::string text_of(const CodeBlock& code, const TextStyle& style) {
  std::string text;
  for (const std::string& line : code.lines)
    text += style.paint("    " + printable(line), Ink::kCyan) + '\n';
  return text;
}

/// Bullets are not wrapped: people search a job's log for them.
std::string text_of(const std::vector<Bullet>& bullets, const TextStyle& style) {
  std::string text;
  for (const Bullet& bullet : bullets) {
    const std::string line =
        upper_case(bullet.tag) + ": " + bullet.subject + bullet.claim + bullet.quote;
    text += (text.empty() ? "" : "\n") + style.paint(printable(line), bullet.ink) + '\n';
    for (const auto& [word, detail] : bullet.details) {
      text += fmt::format("  {}: {}\n", word, printable(detail));
    }
  }
  return text;
}

}  // namespace

void write_text(const Result& result, const TextStyle& style, const Emit& emit) {
  TextStyle fitted = style;
  if (fitted.columns == 0) fitted.columns = result.default_columns;
  if (result.most_columns != 0) fitted.columns = std::min(fitted.columns, result.most_columns);

  std::string_view gap;
  for (const Passage& passage : passages_of(result.root)) {
    emit(std::exchange(gap, "\n"));
    if (const auto* table = std::get_if<const List*>(&passage)) {
      write_grid(**table, fitted, emit);
    } else {
      std::visit([&](const auto& prose) { emit(text_of(prose, fitted)); }, *std::get<0>(passage));
    }
  }
}

}  // namespace memprof::render
