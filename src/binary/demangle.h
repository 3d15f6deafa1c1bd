#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace memprof::binary {

/// A symbol as its programmer would write it, such as `ns::Book<int>::insert`. Parameters, the
/// return type, ABI tags, Rust's hash and the suffixes of compilers' clones are left out.
std::string demangle(std::string_view symbol);

/// The same, and the parameters that were left out, such as "(int, char*) const".
std::pair<std::string, std::string> demangle_with_parameters(std::string_view symbol);

/// Release 0.1 left Rust's v0 symbols and Fortran's as they are in the binary. This spells those in
/// a label, or in a pattern such as "__model_MOD_*", as `demangle` does.
std::string with_readable_symbols(std::string_view text);

/// "parse" for "parse.constprop.0" and for "parse.cold".
std::string_view without_clone_suffix(std::string_view symbol);

void replace_every(std::string& text, std::string_view from, std::string_view to);

}  // namespace memprof::binary
