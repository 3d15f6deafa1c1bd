#pragma once

#include <functional>
#include <string>
#include <vector>

namespace memprof::render {

struct SourceText {
  std::vector<std::string> lines;  ///< Empty if the file was not found.
  bool is_newer = false;           ///< It has been written since the recording was.
};

/// Finds a source file by the path that it was compiled under. The reference lasts as long as the
/// function does.
using SourceLookup = std::function<const SourceText&(const std::string& path)>;

/// A lookup that finds nothing.
inline const SourceText& no_source(const std::string& /*path*/) {
  static const SourceText none;
  return none;
}

}  // namespace memprof::render
