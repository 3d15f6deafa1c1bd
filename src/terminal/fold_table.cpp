#include "terminal/fold_table.h"

#include <algorithm>

#include "base/text.h"
#include "render/writers/grid.h"
#include "terminal/pager.h"

namespace memprof::terminal {
namespace {

const render::List* rows_beneath(const render::Node& row) {
  const render::Value* rows = row.find("rows");
  return rows != nullptr ? rows->list() : nullptr;
}

bool says_nothing(std::string_view label) {
  using enum query::Word;
  return label == word_label(kUnknown) || label == word_label(kNotApplicable) ||
         label == word_label(kNoAccess);
}

}  // namespace

void FoldTable::show(const render::List* table) {
  const std::string cursor_path =
      visible_.empty() || !has_moved_ ? "" : items_[visible_[cursor_]].path;
  table_ = table;
  items_.clear();
  if (table != nullptr) add_rows(*table, kTopLevel);
  const auto same = std::ranges::find(items_, cursor_path, &Item::path);
  unfold(same != items_.end() ? same - items_.begin() : 0);
}

void FoldTable::add_rows(const render::List& list, size_t parent) {
  for (const render::Node& row : list.rows) {
    const std::string label = text_for_people(*row.find("label"));
    const render::List* beneath = rows_beneath(row);
    // A level that only repeats its parent, or has no name to give, is not worth a keystroke.
    if (parent != kTopLevel && list.rows.size() == 1 &&
        (says_nothing(label) || label == items_[parent].label)) {
      if (beneath != nullptr) add_rows(*beneath, parent);
      return;
    }
    const size_t index = items_.size();
    const bool is_top = parent == kTopLevel;
    items_.push_back({&row, label, (is_top ? "" : items_[parent].path) + '\0' + label, parent, 0,
                      static_cast<uint8_t>(is_top ? 0 : items_[parent].depth + 1)});
    if (beneath != nullptr) add_rows(*beneath, index);
    items_[index].end = items_.size();
  }
}

void FoldTable::unfold(size_t cursor_item) {
  visible_.clear();
  lines_.clear();
  cursor_ = 0;
  for (size_t item = 0; item < items_.size();
       item = open_paths_.contains(items_[item].path) ? item + 1 : items_[item].end) {
    if (item <= cursor_item) cursor_ = visible_.size();
    visible_.push_back(item);
  }
}

void FoldTable::move(ptrdiff_t rows) {
  if (visible_.empty()) return;
  has_moved_ = true;
  cursor_ =
      std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(cursor_) + rows, 0, std::ssize(visible_) - 1);
}

bool FoldTable::open() {
  if (visible_.empty() || !has_children(visible_[cursor_])) return false;
  has_moved_ = true;
  const size_t item = visible_[cursor_];
  unfold(open_paths_.insert(items_[item].path).second ? item : item + 1);
  return true;
}

void FoldTable::close() {
  if (visible_.empty()) return;
  const Item& item = items_[visible_[cursor_]];
  unfold(open_paths_.erase(item.path) != 0 || item.parent == kTopLevel ? visible_[cursor_]
                                                                       : item.parent);
}

bool FoldTable::find(std::string_view text) {
  const std::string wanted = upper_case(text);
  for (size_t step = 1; step <= items_.size(); ++step) {
    const size_t item = (visible_[cursor_] + step) % items_.size();
    if (upper_case(items_[item].label).find(wanted) == std::string::npos) continue;
    for (size_t above = items_[item].parent; above != kTopLevel; above = items_[above].parent)
      open_paths_.insert(items_[above].path);
    has_moved_ = true;
    unfold(item);
    return true;
  }
  return false;
}

std::vector<query::Condition> FoldTable::chosen() const {
  std::vector<query::Condition> conditions;
  size_t item = visible_.empty() ? kTopLevel : visible_[cursor_];
  // The row for all that is left out has no labels of its own.
  if (item != kTopLevel && items_[item].row->audience == render::Audience::kPeople)
    item = items_[item].parent;
  if (item == kTopLevel) return conditions;
  for (const render::Entry& entry : items_[item].row->find("keys")->node()->entries) {
    conditions.push_back({&query::key_named(entry.name), text_for_people(entry.value)});
  }
  return conditions;
}

void FoldTable::lay_out(size_t columns) {
  columns_ = columns;
  render::List flat = {table_->columns};
  // Rows that open need more room for their names than a report's do.
  constexpr size_t kWideColumns = 120;
  if (columns < kWideColumns)
    std::erase_if(flat.columns, [](const auto& column) { return column.expendable > 1; });
  for (const size_t index : visible_) {
    const Item& item = items_[index];
    render::Node& row = flat.rows.emplace_back();
    const char* mark = !has_children(index) ? "  " : open_paths_.contains(item.path) ? "- " : "+ ";
    row.indent = item.depth;
    row.add("label", mark + item.label);
    for (const render::Entry& entry : item.row->entries) {
      if (entry.value.list() == nullptr && entry.name != "keys") row.entries.push_back(entry);
    }
  }
  std::string text;
  write_grid(flat, {columns}, [&](std::string_view piece) { text += piece; });
  lines_ = lines_of(text);
}

Frame FoldTable::draw(Size size) {
  if (visible_.empty() || size.lines < 2) return {};
  if (lines_.empty() || columns_ != size.columns) lay_out(size.columns);
  const size_t room = size.lines - 1;
  top_ = std::min({std::max(top_, cursor_ + 1 - std::min(cursor_ + 1, room)), cursor_,
                   visible_.size() - std::min(visible_.size(), room)});
  Frame frame = {{lines_.front().text, render::Ink::kBold}};
  for (size_t row = top_; row < std::min(top_ + room, visible_.size()); ++row) {
    const Item& item = items_[visible_[row]];
    const bool is_rest = item.row->audience == render::Audience::kPeople;
    frame.push_back({lines_[row + 1].text,
                     is_rest           ? render::Ink::kFaint
                     : item.depth == 0 ? render::Ink::kPlain
                                       : render::Ink::kCyan,
                     row == cursor_});
  }
  return frame;
}

}  // namespace memprof::terminal
