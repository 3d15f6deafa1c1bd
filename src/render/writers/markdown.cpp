#include <utility>

#include <fmt/core.h>

#include "base/text.h"
#include "render/writers/escape.h"
#include "render/writers/passages.h"
#include "render/writers/write.h"

namespace memprof::render {
namespace {

// Names go in code spans, where they can be no link or mention.

std::string markdown_of(const Paragraph& paragraph) {
  std::string text;
  for (const std::string& sentence : paragraph.sentences) {
    text += (paragraph.unrelated && !text.empty() ? "\n" : "") + markdown_text(sentence) + '\n';
  }
  return text;
}

std::string markdown_of(const Headline& headline) {
  return fmt::format("### {}\n", markdown_text(headline.sentence));
}

std::string markdown_of(const NameHeading& heading) {
  return fmt::format("### {}\n\n{}\n", markdown_code(heading.name),
                     markdown_text(heading.description));
}

std::string markdown_of(const std::vector<Bullet>& bullets) {
  std::string text;
  for (const Bullet& bullet : bullets) {
    text += fmt::format("- **{}**: {}{}{}\n", bullet.tag, markdown_code(bullet.subject),
                        markdown_text(bullet.claim), markdown_code(bullet.quote));
    for (const auto& [word, detail] : bullet.details) {
      text += fmt::format("  - {}: {}\n", word, markdown_code(detail));
    }
  }
  return text;
}

/// Nothing within an indented block can end it, as a fence in the text would end a fenced one.
std::string markdown_of(const CodeBlock& code) {
  std::string text;
  for (const std::string& line : code.lines) text += "    " + printable(line) + '\n';
  return text;
}

void write_markdown_table(const List& table, const Emit& emit) {
  using enum List::Column::Kind;
  const auto append_cells = [&table](std::string& out, const auto& cell_of) {
    for (size_t c = 0; c < table.columns.size(); ++c) {
      if (table.columns[c].kind != kBar) out.append("| ").append(cell_of(c)).append(" ");
    }
    out += "|\n";
  };
  const auto is_name = [&table](size_t c) { return table.columns[c].kind == kName; };
  const size_t indented = first_name_column(table);
  const auto append_line = [&](const TableLine& line, std::string& out) {
    append_cells(out, [&](size_t c) {
      std::string cell;
      for (size_t i = 0; c == indented && i < line.depth; ++i) cell += "&emsp;";
      return cell + (is_name(c) ? markdown_code(line.cells[c]) : markdown_text(line.cells[c]));
    });
  };

  std::string text;
  append_cells(text, [&](size_t c) { return table.columns[c].heading; });
  append_cells(text, [&](size_t c) { return is_name(c) || table.is_listing ? "---" : "--:"; });
  for (const TableLine& line : lines_of(table)) append_line(line, text);
  emit(text);
  if (!table.more) return;
  const auto print = [&](const Node& row, std::string& out) {
    TableLine line;
    line.assign(table, row);
    append_line(line, out);
  };
  table.more(print, emit);
}

}  // namespace

void write_markdown(const Result& result, const Emit& emit) {
  if (!result.title.empty()) emit(markdown_of(Headline{result.title}) + '\n');
  std::string_view gap;
  for (const Passage& passage : passages_of(result.root)) {
    emit(std::exchange(gap, "\n"));
    if (const auto* table = std::get_if<const List*>(&passage)) {
      write_markdown_table(**table, emit);
    } else {
      std::visit([&](const auto& prose) { emit(markdown_of(prose)); }, *std::get<0>(passage));
    }
  }
}

}  // namespace memprof::render
