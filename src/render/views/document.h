#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/share.h"
#include "query/table/report.h"
#include "render/views/report.h"

namespace memprof::render {

/// Headings, prose and tables with blank lines between them, as text or as Markdown. All that it
/// is given is raw.
class Document {
 public:
  Document(Format format, const TextStyle& style)
      : markdown_(format == Format::kMarkdown), style_(style) {}

  /// `name` is from the program, and `rest` says something about it.
  void heading(std::string_view name, std::string_view rest);
  /// A heading that is a sentence.
  void headline(std::string_view sentence, TextStyle::Ink ink);
  void prose(const std::vector<std::string>& sentences);
  void table(const Grid& grid);
  void report(const query::Report& report, const ReportLayout& layout);

  const std::string& text() const { return text_; }

 private:
  void start_block();

  bool markdown_;
  TextStyle style_;
  std::string text_;
};

/// A JSON array of what `json_of` makes of each item, which has a line of its own unless `indent`
/// is 0.
template <class Items, class ToJson>
std::string json_array(const Items& items, size_t indent, const ToJson& json_of) {
  std::string text = "[";
  for (const auto& item : items) {
    if (text.size() > 1) text += indent == 0 ? ", " : ",";
    if (indent != 0) text.append("\n").append(indent, ' ');
    text += json_of(item);
  }
  return text + "]";
}

/// `"samples": 3, "cost": 40, "share": 0.4`, where the share is of `whole`.
std::string cost_json(uint64_t samples, uint64_t cost, uint64_t whole);

/// A JSON document with a table for each event, in which `key` is what `json_of` makes of its
/// index.
std::string tables_json(const query::Report& report, std::string_view key,
                        const std::function<std::string(size_t)>& json_of);

}  // namespace memprof::render
