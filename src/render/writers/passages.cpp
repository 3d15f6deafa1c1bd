#include "render/writers/passages.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace memprof::render {
namespace {

/// A share from 0 to 1 as a bar of ten columns.
std::string share_bar(const Value& value) {
  constexpr std::array<std::string_view, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto* share = std::get_if<double>(&value.data);
  if (share == nullptr) return {};
  const auto eighths = static_cast<size_t>(std::lround(std::clamp(*share, 0.0, 1.0) * 80));
  std::string out;
  for (size_t i = 0; i < eighths / 8; ++i) out += "█";
  return out.append(kEighths.at(eighths % 8));
}

void gather_passages(const Node& node, std::vector<Passage>& passages) {
  if (node.audience == Audience::kPrograms) return;
  for (const auto& [name, value, audience] : node.entries) {
    if (audience == Audience::kPrograms) continue;
    const List* list = value.list();
    if (value.prose() != nullptr) {
      passages.emplace_back(value.prose());
    } else if (value.node() != nullptr) {
      gather_passages(*value.node(), passages);
    } else if (list != nullptr && !list->columns.empty()) {
      passages.emplace_back(list);
    } else if (list != nullptr) {
      for (const Node& row : list->rows) gather_passages(row, passages);
    }
  }
}

void gather_lines(const List& table, const List& list, size_t level,
                  std::vector<TableLine>& lines) {
  for (const Node& row : list.rows) {
    if (row.audience == Audience::kPrograms) continue;
    lines.emplace_back().assign(table, row, level);
    for (const auto& [name, value, audience] : row.entries) {
      if (value.list() != nullptr && audience != Audience::kPrograms) {
        gather_lines(table, *value.list(), level + 1, lines);
      }
    }
  }
}

}  // namespace

std::vector<Passage> passages_of(const Node& node) {
  std::vector<Passage> passages;
  gather_passages(node, passages);
  return passages;
}

void TableLine::assign(const List& table, const Node& row, size_t level) {
  depth = level + row.indent;
  ink = row.ink;
  cells.resize(table.columns.size());
  for (size_t c = 0; c < cells.size(); ++c) {
    const List::Column& column = table.columns[c];
    const Value* value = column.top_level_only && level != 0 ? nullptr : column.path.in(row);
    if (value == nullptr) {
      cells[c].clear();
    } else if (const auto* text = std::get_if<std::string>(&value->data)) {
      cells[c] = *text;
    } else {
      const bool is_bar = column.kind == List::Column::Kind::kBar;
      cells[c] = is_bar ? share_bar(*value) : text_for_people(*value);
    }
  }
}

std::vector<TableLine> lines_of(const List& table) {
  std::vector<TableLine> lines;
  gather_lines(table, table, 0, lines);
  return lines;
}

size_t first_name_column(const List& table) {
  return std::ranges::find(table.columns, List::Column::Kind::kName, &List::Column::kind) -
         table.columns.begin();
}

}  // namespace memprof::render
