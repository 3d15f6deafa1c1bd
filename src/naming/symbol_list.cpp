#include "naming/symbol_list.h"

#include <map>

#include "base/text.h"
#include "binary/demangle.h"

namespace memprof::naming {
namespace {

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trim(line.substr(word.size()));
  return word;
}

}  // namespace

SymbolList SymbolList::from_kallsyms(std::string_view text) {
  // Beyond this, the distance to the next symbol is a gap between regions, not a size.
  constexpr uint64_t kMaxSymbolBytes = 16 << 20;
  struct Line {
    uint64_t start;
    char type;
    std::string_view name;
  };
  std::vector<Line> lines;
  for (std::string_view line : split(text, '\n')) {
    const uint64_t start = parse_unsigned(take_word(line), 16).value_or(0);
    const std::string_view type = take_word(line);
    // Addresses are all 0 for a user who may not see them.
    if (start != 0 && type.size() == 1) lines.push_back({start, type[0], take_word(line)});
  }
  // Of aliases the last is used, so markers such as _stext go first.
  std::ranges::stable_sort(lines, {}, [](const Line& line) {
    return std::pair(line.start, !line.name.starts_with('_'));
  });
  SymbolList list;
  for (size_t index = 0; index + 1 < lines.size(); ++index) {
    const Line& line = lines[index];
    const binary::AddressRange range{line.start, lines[index + 1].start};
    if (range.size() > kMaxSymbolBytes) continue;
    const bool is_code = std::string_view("tTwW").find(line.type) != std::string_view::npos;
    list.table_.add(
        range, {is_code ? Symbol::Kind::kFunction : Symbol::Kind::kObject, std::string(line.name)});
  }
  list.table_.seal();
  return list;
}

SymbolList SymbolList::from_perf_map(std::string_view text) {
  std::map<uint64_t, std::pair<uint64_t, std::string_view>> by_start;
  for (std::string_view line : split(text, '\n')) {
    const auto start = parse_unsigned(take_word(line), 16);
    const auto size = parse_unsigned(take_word(line), 16);
    if (!start || !size || line.empty() || *start + *size <= *start) continue;
    auto first = by_start.lower_bound(*start);
    if (first != by_start.begin() && std::prev(first)->second.first > *start) --first;
    by_start.erase(first, by_start.lower_bound(*start + *size));
    by_start[*start] = {*start + *size, line};
  }
  SymbolList list;
  for (const auto& [start, rest] : by_start) {
    list.table_.add({start, rest.first}, {Symbol::Kind::kFunction, std::string(rest.second)});
  }
  list.table_.seal();
  return list;
}

std::optional<Symbol> SymbolList::symbol_at(Symbol::Kind kind, uint64_t address) const {
  const auto* entry = table_.find(address);
  if (entry == nullptr || entry->value.first != kind) return std::nullopt;
  return Symbol{kind, entry->range.start, entry->range.size(),
                binary::demangle(entry->value.second)};
}

}  // namespace memprof::naming
