#pragma once

#include <string>
#include <string_view>

namespace memprof::render {

/// Fits a printable name into `columns`. It gives up what says least first: inline namespaces,
/// then template arguments from the inside out, then outer scopes, and last the middle.
std::string shorten(std::string name, size_t columns);

/// Breaks printable prose into lines of at most `columns`, each ending in a newline. Lines after
/// the first start with `indent`. With 0 columns it stays one line.
std::string wrap(std::string_view prose, size_t columns, std::string_view indent = {});

}  // namespace memprof::render
