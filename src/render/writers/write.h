#pragma once

#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "render/writers/result.h"

namespace memprof::render {

enum class Format : uint8_t { kText, kJson, kCsv, kMarkdown };

constexpr Audience audience_of(Format format) {
  return format == Format::kJson || format == Format::kCsv ? Audience::kPrograms
                                                           : Audience::kPeople;
}

/// What the terminal, or other place that text goes, allows.
struct TextStyle {
  size_t columns = 0;  ///< To fit into; 0 for no limit.
  bool colour = false;

  std::string paint(std::string_view text, Ink ink) const;
};

void write_result(const Result& result, Format format, const TextStyle& style, const Emit& emit);
/// The same, as one string.
std::string written(const Result& result, Format format, const TextStyle& style = {});

// The writers.
void write_text(const Result& result, const TextStyle& style, const Emit& emit);
void write_markdown(const Result& result, const Emit& emit);
void write_csv(const Result& result, const Emit& emit);
void write_json(const Node& root, JsonWriter::Spacing spacing, const Emit& emit);

}  // namespace memprof::render
