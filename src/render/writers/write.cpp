#include "render/writers/write.h"

#include <array>

#include <fmt/core.h>

namespace memprof::render {

std::string TextStyle::paint(std::string_view text, Ink ink) const {
  constexpr std::array<int, 7> kCodes = {0, 1, 2, 31, 32, 33, 36};
  if (!colour || ink == Ink::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(ink)), text);
}

void write_result(const Result& result, Format format, const TextStyle& style, const Emit& emit) {
  switch (format) {
    case Format::kText:
      return write_text(result, style, emit);
    case Format::kJson:
      return write_json(result.root, JsonWriter::Spacing::kLines, emit);
    case Format::kCsv:
      return write_csv(result, emit);
    case Format::kMarkdown:
      return write_markdown(result, emit);
  }
}

std::string written(const Result& result, Format format, const TextStyle& style) {
  std::string text;
  write_result(result, format, style, [&text](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace memprof::render
