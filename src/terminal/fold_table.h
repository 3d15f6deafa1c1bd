#pragma once

// A report's nested table, with rows that open and close, and a cursor.

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "query/keys/filter.h"
#include "terminal/frame.h"

namespace memprof::terminal {

class FoldTable {
 public:
  /// Null for none. The rows that were open stay so, and the cursor stays on its row. The list must
  /// last until the next call.
  void show(const render::List* table);

  void move(ptrdiff_t rows);
  /// False if the row has nothing beneath it. One that is open already moves the cursor there.
  bool open();
  /// Closes the row, or else goes to the one above it.
  void close();
  /// Goes to the next row, open or not, whose label has that text in either case.
  bool find(std::string_view text);

  /// The labels of the cursor's row.
  std::vector<query::Condition> chosen() const;
  /// The headings, and as many rows around the cursor as fit.
  Frame draw(Size size);

 private:
  static constexpr size_t kTopLevel = SIZE_MAX;

  struct Item {
    const render::Node* row = nullptr;
    std::string label;
    std::string path;  ///< The labels down to its own.
    size_t parent = kTopLevel;
    size_t end = 0;  ///< Of the items beneath it, which follow it.
    uint8_t depth = 0;
  };

  void add_rows(const render::List& list, size_t parent);
  bool has_children(size_t item) const { return items_[item].end > item + 1; }
  /// Lists the rows that can be seen, and puts the cursor on that item, whose ancestors are open.
  void unfold(size_t cursor_item);
  void lay_out(size_t columns);

  const render::List* table_ = nullptr;
  std::vector<Item> items_;
  std::set<std::string> open_paths_;
  std::vector<size_t> visible_;
  size_t cursor_ = 0;  ///< In `visible_`, as is `top_`.
  size_t top_ = 0;
  bool has_moved_ = false;  ///< Until then the cursor stays on the first row, whatever that is.
  Frame lines_;             ///< The headings and the visible rows; empty if out of date.
  size_t columns_ = 0;
};

}  // namespace memprof::terminal
