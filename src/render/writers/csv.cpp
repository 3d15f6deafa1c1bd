#include <algorithm>
#include <array>

#include <fmt/compile.h>

#include "base/text.h"
#include "render/writers/escape.h"
#include "render/writers/write.h"

namespace memprof::render {
namespace {

void append_csv_value(const Value& value, std::string& out) {
  if (const auto* text = std::get_if<std::string>(&value.data)) {
    append_csv_cell(*text, out);
  } else if (const auto* whole = std::get_if<uint64_t>(&value.data)) {
    out += value.unit == Unit::kAddress ? format_address(*whole) : fmt::format_int(*whole).str();
  } else if (const auto* real = std::get_if<double>(&value.data)) {
    std::array<char, 32> digits = {};
    out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), *real));
  } else if (const auto* truth = std::get_if<bool>(&value.data)) {
    out += *truth ? "true" : "false";
  } else if (const auto* items = std::get_if<Value::Array>(&value.data)) {
    std::string words;
    for (const Value& item : *items) words += (words.empty() ? "" : " ") + text_for_people(item);
    append_csv_cell(words, out);
  }
}

Sheet default_sheet(const Node& root) {
  for (const Entry& entry : root.entries) {
    if (entry.value.list() == nullptr) continue;
    Sheet sheet = {{entry.name}, {}};
    for (const List::Column& column : entry.value.list()->columns) {
      if (column.kind != List::Column::Kind::kBar) sheet.columns.emplace_back(column.path);
    }
    return sheet;
  }
  return {};
}

class SheetWriter {
 public:
  SheetWriter(const Sheet& sheet, const Emit& emit)
      : sheet_(sheet), emit_(emit), enclosing_(sheet.columns.size()) {}

  void write_headings() const {
    std::string line;
    for (const auto& [path, heading] : sheet_.columns) {
      if (!line.empty()) line += ',';
      line += !heading.empty() ? heading : !path.inner().empty() ? path.inner() : path.outer();
    }
    emit_(line + '\n');
  }

  /// `node` holds the sheet's list of that level.
  void write_lines(const Node& node, size_t level) {
    const Value* value = node.find(sheet_.lists[level]);
    const List* list = value != nullptr ? value->list() : nullptr;
    if (list == nullptr) return;
    if (level + 1 == sheet_.lists.size()) return write_rows(*list);
    for (const Node& row : list->rows) {
      for (size_t c = 0; c < enclosing_.size(); ++c) {
        const Path& path = sheet_.columns[c].path;
        if (path.outer() != sheet_.lists[level]) continue;
        enclosing_[c].emplace();
        if (const Value* found = row.find(path.inner())) append_csv_value(*found, *enclosing_[c]);
      }
      write_lines(row, level + 1);
    }
  }

 private:
  void write_rows(const List& list) const {
    const auto print = [this](const Node& row, std::string& out) {
      if (row.audience == Audience::kPeople) return;
      for (size_t c = 0; c < enclosing_.size(); ++c) {
        if (enclosing_[c]) {
          out += *enclosing_[c];
        } else if (const Value* value = sheet_.columns[c].path.in(row)) {
          append_csv_value(*value, out);
        }
        out += c + 1 < enclosing_.size() ? ',' : '\n';
      }
    };
    std::string text;
    for (const Node& row : list.rows) print(row, text);
    emit_(text);
    if (list.more) list.more(print, emit_);
  }

  const Sheet& sheet_;
  const Emit& emit_;
  /// By column: the cell, if it comes from an enclosing row.
  std::vector<std::optional<std::string>> enclosing_;
};

}  // namespace

void write_csv(const Result& result, const Emit& emit) {
  const Sheet sheet = result.sheet.lists.empty() ? default_sheet(result.root) : result.sheet;
  SheetWriter writer(sheet, emit);
  writer.write_headings();
  if (!sheet.lists.empty()) writer.write_lines(result.root, 0);
}

}  // namespace memprof::render
