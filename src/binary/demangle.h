#pragma once

#include <string>
#include <string_view>

namespace memprof::binary {

/// A symbol as its programmer would write it, such as `ns::Book<int>::insert`. Parameters, the
/// return type, ABI tags, Rust's hash and the suffixes of compilers' clones are left out.
std::string demangle(std::string_view symbol);

void replace_every(std::string& text, std::string_view from, std::string_view to);

}  // namespace memprof::binary
