#include "model/names.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "base/error.h"

namespace memprof {
namespace {

std::pair<Symbol::Kind, uint64_t> symbol_key(const Symbol& symbol) {
  return {symbol.kind, symbol.start};
}

template <class T>
void move_to_end(std::vector<T>& all, std::vector<T>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

/// Sorts by `key`, and keeps the last of the items that share one.
template <class T, class Key>
void keep_latest(std::vector<T>& items, Key key) {
  std::ranges::reverse(items);
  std::ranges::stable_sort(items, {}, key);
  items.erase(std::ranges::unique(items, {}, key).begin(), items.end());
}

}  // namespace

const Symbol* Module::symbol_at(Symbol::Kind kind, uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols, std::pair(kind, address), {}, symbol_key);
  if (after == symbols.begin()) return nullptr;
  const Symbol& symbol = *std::prev(after);
  return symbol.kind == kind && address - symbol.start < symbol.size ? &symbol : nullptr;
}

const CodePoint* Module::point_at(uint64_t address) const {
  const auto found = std::ranges::lower_bound(points, address, {}, &CodePoint::address);
  return found != points.end() && found->address == address ? &*found : nullptr;
}

const FunctionCode* Module::code_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions, address, {}, &FunctionCode::start);
  if (after == functions.begin()) return nullptr;
  const FunctionCode& code = *std::prev(after);
  return address - code.start < code.bytes.size() ? &code : nullptr;
}

const LineRow* FunctionCode::line_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(lines, address, {}, &LineRow::address);
  return after != lines.begin() ? &*std::prev(after) : nullptr;
}

const Module* Names::module(const FileIdentity& file) const {
  const auto found = std::ranges::lower_bound(modules, file, {}, &Module::file);
  return found != modules.end() && found->file == file ? &*found : nullptr;
}

const Type* Names::type(TypeId id) const {
  return id != 0 && id <= types.size() ? &types[id - 1] : nullptr;
}

const Site* Names::site(SiteId id) const {
  return id != 0 && id <= sites.size() ? &sites[id - 1] : nullptr;
}

const Variable* Names::variable(VariableId id) const {
  return id != 0 && id <= variables.size() ? &variables[id - 1] : nullptr;
}

Names join(std::vector<Names> instalments) {
  Names names;
  std::map<FileIdentity, Module> modules;
  for (Names& instalment : instalments) {
    move_to_end(names.types, instalment.types);
    move_to_end(names.sites, instalment.sites);
    move_to_end(names.calls, instalment.calls);
    move_to_end(names.variables, instalment.variables);
    for (Module& part : instalment.modules) {
      Module& module = modules[part.file];
      if (!part.segments.empty()) module.segments = std::move(part.segments);
      move_to_end(module.symbols, part.symbols);
      move_to_end(module.points, part.points);
      move_to_end(module.functions, part.functions);
      move_to_end(module.missing, part.missing);
    }
  }
  for (auto& [file, module] : modules) {
    module.file = file;
    keep_latest(module.symbols, symbol_key);
    keep_latest(module.points, &CodePoint::address);
    keep_latest(module.functions, &FunctionCode::start);
    names.modules.push_back(std::move(module));
  }
  keep_latest(names.sites, &Site::id);
  for (size_t index = 0; index < names.sites.size(); ++index) {
    if (names.sites[index].id != index + 1) fail("allocation site {} is missing", index + 1);
  }
  return names;
}

}  // namespace memprof
