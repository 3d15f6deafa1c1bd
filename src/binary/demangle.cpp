#include "binary/demangle.h"

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <memory>

namespace memprof::binary {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

/// Rust's legacy names are C++ names that end in a hash and spell punctuation as `$LT$`.
bool tidy_rust_name(std::string& name) {
  constexpr size_t kHashLength = 19;  // "::h" and 16 digits
  if (name.size() <= kHashLength) return false;
  const size_t hash = name.size() - kHashLength;
  if (name.compare(hash, 3, "::h") != 0 ||
      name.find_first_not_of("0123456789abcdef", hash + 3) != kAbsent) {
    return false;
  }
  name.resize(hash);
  if (name.starts_with("_$")) name.erase(0, 1);
  using Escape = std::array<std::string_view, 2>;
  for (const auto& [from, to] : std::initializer_list<Escape>{{"::_$", "::$"},
                                                              {"..", "::"},
                                                              {"$LT$", "<"},
                                                              {"$GT$", ">"},
                                                              {"$LP$", "("},
                                                              {"$RP$", ")"},
                                                              {"$RF$", "&"},
                                                              {"$BP$", "*"},
                                                              {"$C$", ","},
                                                              {"$u20$", " "},
                                                              {"$u27$", "'"},
                                                              {"$u2b$", "+"},
                                                              {"$u3b$", ";"},
                                                              {"$u3d$", "="},
                                                              {"$u5b$", "["},
                                                              {"$u5d$", "]"},
                                                              {"$u7b$", "{"},
                                                              {"$u7d$", "}"}}) {
    replace_every(name, from, to);
  }
  return true;
}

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

std::string demangle(std::string_view symbol) {
  return demangle_with_parameters(symbol).first;
}

std::pair<std::string, std::string> demangle_with_parameters(std::string_view symbol) {
  std::string name(without_clone_suffix(symbol));
  if (!name.starts_with("_Z")) return {name, {}};
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) return {name, {}};
  name = plain.get();
  if (tidy_rust_name(name)) return {name, {}};
  replace_every(name, "[abi:cxx11]", "");
  std::string parameters = take_parameters(name);
  if (!parameters.empty()) drop_return_type(name);
  return {std::move(name), std::move(parameters)};
}

}  // namespace memprof::binary
