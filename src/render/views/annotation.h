#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/annotation/annotation.h"
#include "render/writers/result.h"

namespace memprof::render {

struct SourceText {
  std::vector<std::string> lines;  ///< Empty if the file was not found.
  bool is_newer = false;           ///< It has been written since the recording was.
};

struct AnnotationStyle {
  /// The reference lasts as long as the function does.
  std::function<const SourceText&(const std::string& path)> source;
  size_t columns = 0;      ///< Source is cut to fit these, unless they are 0.
  bool shows_all = false;  ///< Even the cold stretches of a long function.
};

Result annotation_result(const analysis::Annotation& annotation, const AnnotationStyle& style);

}  // namespace memprof::render
