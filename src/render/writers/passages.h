#pragma once

// What people see of a result, in order. Text and Markdown differ only in how they draw it.

#include <string>
#include <variant>
#include <vector>

#include "render/writers/result.h"

namespace memprof::render {

/// Prose, or a list that has columns. It points into the result.
using Passage = std::variant<const Prose*, const List*>;
std::vector<Passage> passages_of(const Node& node);

/// A row of a table, with a cell for each column.
struct TableLine {
  std::vector<std::string> cells;
  size_t depth = 0;  ///< Indents the first name.
  Ink ink = Ink::kPlain;

  /// Overwrites the line, whose memory it uses again.
  void assign(const List& table, const Node& row, size_t level = 0);
};

/// Those of List::rows, each followed by the rows beneath it.
std::vector<TableLine> lines_of(const List& table);

/// The column that shows a line's depth.
size_t first_name_column(const List& table);

}  // namespace memprof::render
