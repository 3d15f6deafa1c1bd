#include "render/writers/grid.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "base/share.h"
#include "base/text.h"
#include "base/utf8.h"
#include "render/writers/escape.h"
#include "render/writers/shorten.h"

namespace memprof::render {
namespace {

using Ink = TextStyle::Ink;

constexpr size_t kGap = 2;
constexpr size_t kIndent = 2;
constexpr size_t kComfortableName = 36;
constexpr size_t kShortestName = 4;
/// Where there is no limit, one endless template name would pad every line.
constexpr size_t kLongestAlignedName = 120;

size_t first_name_column(const Grid& grid) {
  return std::ranges::find(grid.columns, Grid::Kind::kName, &Grid::Column::kind) -
         grid.columns.begin();
}

/// The width of each column; 0 for those that are left out.
std::vector<size_t> fit_widths(const Grid& grid, size_t room) {
  const size_t indented = first_name_column(grid);
  std::vector<size_t> widths;
  for (size_t c = 0; c < grid.columns.size(); ++c) {
    size_t width = display_width(grid.columns[c].heading);
    for (const Grid::Line& line : grid.lines) {
      if (c >= line.cells.size()) continue;
      const size_t indent = c == indented ? kIndent * line.depth : 0;
      width = std::max(width, indent + display_width(printable(line.cells[c])));
    }
    widths.push_back(width);
  }
  if (room == 0) {
    for (size_t& width : widths) width = std::min(width, kLongestAlignedName);
    return widths;
  }

  const auto capped = [&](size_t c, size_t longest_name) {
    return grid.columns[c].kind == Grid::Kind::kName ? std::min(widths[c], longest_name)
                                                     : widths[c];
  };
  const auto fits = [&](size_t longest_name) {
    size_t total = 0;
    for (size_t c = 0; c < widths.size(); ++c)
      total += widths[c] ? capped(c, longest_name) + kGap : 0;
    return total <= room + kGap;
  };
  std::vector<size_t> order(widths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t c) { return grid.columns[c].expendable; });
  for (const size_t c : order) {
    if (grid.columns[c].expendable != 0 && !fits(kComfortableName)) widths[c] = 0;
  }
  size_t longest_name = room;
  while (longest_name > kShortestName && !fits(longest_name)) --longest_name;
  for (size_t c = 0; c < widths.size(); ++c) widths[c] = capped(c, longest_name);
  return widths;
}

Grid::Line heading_line(const Grid& grid) {
  Grid::Line line = {.ink = Ink::kBold};
  for (const Grid::Column& column : grid.columns) line.cells.push_back(column.heading);
  return line;
}

}  // namespace

std::string TextStyle::paint(std::string_view text, Ink ink) const {
  constexpr std::array<int, 7> kCodes = {0, 1, 2, 31, 32, 33, 36};
  if (!colour || ink == Ink::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(ink)), text);
}

GridPrinter::GridPrinter(const Grid& grid, const TextStyle& style)
    : grid_(grid),
      style_(style),
      widths_(fit_widths(grid, style.columns)),
      indented_(first_name_column(grid)) {}

std::string GridPrinter::text() const {
  std::string out;
  append(heading_line(grid_), 0, out);
  for (const Grid::Line& line : grid_.lines) append(line, 0, out);
  return out;
}

void GridPrinter::append(const Grid::Line& line, std::string& out) const {
  size_t used = 0;
  for (const size_t width : widths_) used += width != 0 ? width + kGap : 0;
  append(line, style_.columns + kGap - std::min(style_.columns + kGap, used), out);
}

void GridPrinter::append(const Grid::Line& line, size_t spare, std::string& out) const {
  size_t spaces = 0;  // Owed before the next cell, so that no line ends in them.
  std::string changed;
  for (size_t c = 0; c < std::min(widths_.size(), line.cells.size()); ++c) {
    if (widths_[c] == 0) continue;
    const Grid::Kind kind = grid_.columns[c].kind;
    const size_t indent = c == indented_ ? std::min(kIndent * line.depth, widths_[c] / 2) : 0;
    const size_t room = widths_[c] - indent;
    std::string_view cell = line.cells[c];
    size_t width = cell.size();
    if (!is_plain_text(cell)) width = display_width(cell = changed = printable(cell));
    if (width > room + spare && kind == Grid::Kind::kName && style_.columns != 0) {
      width = display_width(cell = changed = shorten(std::string(cell), room + spare));
    }
    spare -= std::min(spare, width - std::min(room, width));
    const size_t padding = room - std::min(room, width);
    spaces += kind == Grid::Kind::kNumber ? padding : indent;
    if (!cell.empty()) {
      out.append(std::exchange(spaces, 0), ' ');
      const Ink ink = kind == Grid::Kind::kBar && line.depth == 0 ? Ink::kCyan : line.ink;
      style_.colour ? out.append(style_.paint(cell, ink)) : out.append(cell);
    }
    spaces += kGap + (kind == Grid::Kind::kNumber ? 0 : padding);
  }
  out += '\n';
}

std::string grid_text(const Grid& grid, const TextStyle& style) {
  return GridPrinter(grid, style).text();
}

std::string grid_markdown(const Grid& grid) {
  std::string out;
  const auto add_line = [&](const auto& cell_of) {
    for (size_t c = 0; c < grid.columns.size(); ++c) {
      if (grid.columns[c].kind != Grid::Kind::kBar) out.append("| ").append(cell_of(c)).append(" ");
    }
    out += "|\n";
  };
  const auto is_text = [&](size_t c) { return grid.columns[c].kind == Grid::Kind::kName; };
  add_line([&](size_t c) { return markdown_text(grid.columns[c].heading); });
  add_line([&](size_t c) { return is_text(c) ? "---" : "--:"; });
  const size_t indented = first_name_column(grid);
  for (const Grid::Line& line : grid.lines) {
    add_line([&](size_t c) {
      std::string cell;
      if (c >= line.cells.size()) return cell;
      for (size_t i = 0; c == indented && i < line.depth; ++i) cell += "&emsp;";
      return cell + (is_text(c) ? markdown_code(line.cells[c]) : markdown_text(line.cells[c]));
    });
  }
  return out;
}

std::string bar(double share) {
  constexpr std::array<std::string_view, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<size_t>(std::lround(std::clamp(share, 0.0, 1.0) * 80));
  std::string out;
  for (size_t i = 0; i < eighths / 8; ++i) out += "█";
  return out.append(kEighths.at(eighths % 8));
}

std::string percent(double share) {
  return format_fixed(100 * share, 1) + '%';
}

std::string percent(uint64_t part, uint64_t whole) {
  return percent(share_of(part, whole));
}

std::string format_cost(double cost, std::string_view unit) {
  return unit == "ns" ? format_duration(cost) : format_quantity(cost);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace memprof::render
