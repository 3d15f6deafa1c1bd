#include "binary/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "binary/languages/fortran.h"
#include "binary/languages/rust.h"

namespace memprof::binary {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

/// Cuts the parameters off and returns them. Empty if the name is not a function's.
std::string take_parameters(std::string& name) {
  const size_t close = name.rfind(')');
  if (close == kAbsent || name.find_first_of(":>}", close) != kAbsent) return {};
  int depth = 0;
  for (size_t at = close; at > 0; --at) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) {
      std::string parameters = name.substr(at);
      name.resize(at);
      return parameters;
    }
  }
  return {};
}

/// Only templates have one, and it ends at the last space outside brackets.
void drop_return_type(std::string& name) {
  if (!name.ends_with('>')) return;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (depth == 0 && name.compare(at, 8, "operator") == 0) break;
    const char letter = name[at];
    if (letter == '<' || letter == '(' || letter == '{') ++depth;
    if (letter == '>' || letter == ')' || letter == '}') --depth;
    if (letter == ' ' && depth == 0 && name.compare(at, 8, " const::") != 0) start = at + 1;
  }
  name.erase(0, start);
}

}  // namespace

std::string_view without_clone_suffix(std::string_view symbol) {
  for (const std::string_view suffix : {".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.",
                                        ".localalias", ".__uniq.", ".specialized."}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  if (symbol.ends_with(".cold")) symbol.remove_suffix(5);
  return symbol;
}

void replace_every(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != kAbsent; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string with_readable_symbols(std::string_view text) {
  std::string readable;
  while (!text.empty()) {
    std::string word(text.substr(0, std::max<size_t>(text.find_first_of(" #@"), 1)));
    text.remove_prefix(word.size());
    if (word.starts_with('*')) replace_every(word, "_MOD_", "::");
    const auto symbol = word.starts_with("_R") ? rust::demangle(word) : fortran::demangle(word);
    readable += symbol.value_or(word);
  }
  return readable;
}

std::string demangle(std::string_view symbol) {
  return demangle_with_parameters(symbol).first;
}

std::pair<std::string, std::string> demangle_with_parameters(std::string_view symbol) {
  std::string name(without_clone_suffix(symbol));
  if (auto readable = rust::demangle(name)) return {std::move(*readable), {}};
  if (auto readable = fortran::demangle(name)) return {std::move(*readable), {}};
  if (!name.starts_with("_Z")) return {name, {}};
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) return {name, {}};
  name = plain.get();
  replace_every(name, "[abi:cxx11]", "");
  std::string parameters = take_parameters(name);
  if (!parameters.empty()) drop_return_type(name);
  return {std::move(name), std::move(parameters)};
}

}  // namespace memprof::binary
