#pragma once

#include "analysis/annotation/annotation.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::render {

struct AnnotationStyle {
  SourceLookup source;
  size_t columns = 0;      ///< Source is cut to fit these, unless they are 0.
  bool shows_all = false;  ///< Even the cold stretches of a long function.
};

Result annotation_result(const analysis::Annotation& annotation, const AnnotationStyle& style);

}  // namespace memprof::render
