#include "render/writers/grid.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/text.h"
#include "base/utf8.h"
#include "render/writers/passages.h"
#include "render/writers/shorten.h"

namespace memprof::render {
namespace {

using ColumnKind = List::Column::Kind;

constexpr size_t kGap = 2;
constexpr size_t kIndent = 2;
constexpr size_t kComfortableName = 36;
constexpr size_t kShortestName = 4;
/// Where there is no limit, one endless template name would pad every line.
constexpr size_t kLongestAlignedName = 120;

std::vector<size_t> natural_widths(const List& table, std::span<const TableLine> lines) {
  const size_t indented = first_name_column(table);
  std::vector<size_t> widths(table.columns.size());
  for (const TableLine& line : lines) {
    for (size_t c = 0; c < widths.size(); ++c) {
      const size_t indent = c == indented ? kIndent * line.depth : 0;
      widths[c] = std::max(widths[c], indent + display_width(printable(line.cells[c])));
    }
  }
  return widths;
}

/// Leaves expendable columns out, by giving them a width of 0, and then narrows the names.
void fit_widths(const List& table, size_t room, std::vector<size_t>& widths) {
  if (room == 0) {
    for (size_t& width : widths) width = std::min(width, kLongestAlignedName);
    return;
  }
  const auto capped = [&](size_t c, size_t longest_name) {
    return table.columns[c].kind == ColumnKind::kName ? std::min(widths[c], longest_name)
                                                      : widths[c];
  };
  const auto fits = [&](size_t longest_name) {
    size_t total = 0;
    for (size_t c = 0; c < widths.size(); ++c) {
      total += widths[c] != 0 ? capped(c, longest_name) + kGap : 0;
    }
    return total <= room + kGap;
  };
  std::vector<size_t> order(widths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t c) { return table.columns[c].expendable; });
  for (const size_t c : order) {
    if (table.columns[c].expendable != 0 && !fits(kComfortableName)) widths[c] = 0;
  }
  size_t longest_name = room;
  while (longest_name > kShortestName && !fits(longest_name)) --longest_name;
  for (size_t c = 0; c < widths.size(); ++c) widths[c] = capped(c, longest_name);
}

class GridPrinter {
 public:
  GridPrinter(const List& table, std::span<const TableLine> lines, const TextStyle& style)
      : table_(table), indented_(first_name_column(table)) {
    if (table.is_listing) {
      for (const List::Column& column : table.columns) widths_.push_back(column.width);
      gap_ = 1;
    } else {
      style_ = style;
      widths_ = natural_widths(table, lines);
      fit_widths(table, style.columns, widths_);
    }
    for (const size_t width : widths_) used_columns_ += width != 0 ? width + gap_ : 0;
  }

  /// The columns that the table leaves free at its right.
  size_t spare_columns() const {
    return style_.columns + gap_ - std::min(style_.columns + gap_, used_columns_);
  }

  /// Names may together be `spare` wider than their columns.
  void append(const TableLine& line, size_t spare, std::string& out) const {
    // Cells are copied onto a line of spaces, which is cheaper than appending each gap.
    size_t at = out.size();
    size_t end = at;  // Of the last cell, so that no line ends in spaces.
    out.resize(at + used_columns_, ' ');
    std::string changed;
    for (size_t c = 0; c < widths_.size(); ++c) {
      if (widths_[c] == 0) continue;
      const ColumnKind kind = table_.columns[c].kind;
      const size_t indent = c == indented_ ? std::min(kIndent * line.depth, widths_[c] / 2) : 0;
      const size_t room = widths_[c] - indent;
      std::string_view cell = line.cells[c];
      size_t width = cell.size();
      if (!is_plain_text(cell)) width = display_width(cell = changed = printable(cell));
      if (width > room + spare && kind == ColumnKind::kName && style_.columns != 0) {
        width = display_width(cell = changed = shorten(std::string(cell), room + spare));
      }
      spare -= std::min(spare, width - std::min(room, width));
      const size_t padding = room - std::min(room, width);
      at += kind == ColumnKind::kNumber ? padding : indent;
      if (!cell.empty()) {
        const Ink ink = kind == ColumnKind::kBar && line.depth == 0 ? Ink::kCyan : line.ink;
        if (style_.colour) cell = changed = style_.paint(cell, ink);
        end = at + cell.size();
        if (end > out.size()) out.resize(end + used_columns_, ' ');
        at += cell.copy(&out[at], cell.size());
      }
      at += gap_ + (kind == ColumnKind::kNumber ? 0 : padding);
    }
    out.resize(end);
    out += '\n';
  }

 private:
  const List& table_;
  size_t indented_;
  TextStyle style_;
  std::vector<size_t> widths_;  ///< 0 for the columns that are left out.
  size_t gap_ = kGap;
  size_t used_columns_ = 0;  ///< With a gap after each column.
};

}  // namespace

void write_grid(const List& table, const TextStyle& style, const Emit& emit) {
  std::vector<TableLine> lines = lines_of(table);
  TableLine& headings = *lines.insert(lines.begin(), {.ink = Ink::kBold});
  for (const List::Column& column : table.columns) headings.cells.push_back(column.heading);

  const GridPrinter printer(table, lines, style);
  std::string text;
  for (const TableLine& line : lines) printer.append(line, 0, text);
  emit(text);
  if (!table.more) return;
  const auto print = [&, spare = printer.spare_columns()](const Node& row, std::string& out) {
    thread_local TableLine line;
    line.assign(table, row);
    printer.append(line, spare, out);
  };
  table.more(print, emit);
}

}  // namespace memprof::render
