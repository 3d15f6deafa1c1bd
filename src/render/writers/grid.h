#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::render {

enum class Format : uint8_t { kText, kJson, kCsv, kMarkdown, kHtml };

/// Takes output a piece at a time.
using Sink = std::function<void(std::string_view)>;

struct TextStyle {
  size_t columns = 0;  ///< To fit into; 0 for no limit.
  bool colour = false;

  enum class Ink : uint8_t { kPlain, kBold, kFaint, kRed, kGreen, kYellow, kCyan };
  std::string paint(std::string_view text, Ink ink) const;
};

/// A table for people. Cells are raw: each rendering escapes them.
struct Grid {
  enum class Kind : uint8_t {
    kName,    ///< From a program or a recording: to the left, and shortened to fit.
    kNumber,  ///< To the right, and never cut.
    kBar,     ///< See `bar`. Text only.
  };
  struct Column {
    std::string heading;
    Kind kind = Kind::kName;
    /// When names would get too little room, the columns with the highest number go first.
    /// One with 0 stays.
    int expendable = 0;
  };
  struct Line {
    std::vector<std::string> cells;
    size_t depth = 0;  ///< Indents the first name.
    TextStyle::Ink ink = TextStyle::Ink::kPlain;
  };

  std::vector<Column> columns;
  std::vector<Line> lines;
};

/// Prints lines in the columns that a grid's own lines need.
class GridPrinter {
 public:
  GridPrinter(const Grid& grid, const TextStyle& style);

  /// The headings, and the grid's lines.
  std::string text() const;
  /// Any further line. A cell that is too wide pushes the rest along, as far as there is room.
  void append(const Grid::Line& line, std::string& out) const;

 private:
  /// Names may together be `spare` wider than their columns.
  void append(const Grid::Line& line, size_t spare, std::string& out) const;
  const Grid& grid_;
  TextStyle style_;
  std::vector<size_t> widths_;  ///< 0 for the columns that are left out.
  size_t indented_;
};

std::string grid_text(const Grid& grid, const TextStyle& style);
std::string grid_markdown(const Grid& grid);

/// A share from 0 to 1 as a bar of ten columns, and as "12.3%".
std::string bar(double share);
std::string percent(double share);
std::string percent(uint64_t part, uint64_t whole);
/// "1.26 s" for the unit "ns", and otherwise "12.3 M".
std::string format_cost(double cost, std::string_view unit);
/// "1 block", "1,200 blocks"
std::string counted(uint64_t count, std::string_view noun);

}  // namespace memprof::render
