#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/annotation/annotation.h"
#include "render/writers/grid.h"

namespace memprof::render {

struct SourceText {
  std::vector<std::string> lines;  ///< Empty if the file was not found.
  bool is_newer = false;           ///< It has been written since the recording was.
};

struct AnnotationStyle {
  /// The reference lasts as long as the function does.
  std::function<const SourceText&(const std::string& path)> source;
  bool shows_all = false;  ///< Even the cold stretches of a long function.
};

std::string annotation_output(const analysis::Annotation& result, const AnnotationStyle& options,
                              Format format, const TextStyle& style);

}  // namespace memprof::render
