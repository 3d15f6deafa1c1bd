#pragma once

#include <string>

#include "analysis/layout/report.h"
#include "render/writers/grid.h"

namespace memprof::render {

std::string layout_output(const analysis::LayoutReport& result, Format format,
                          const TextStyle& style);

}  // namespace memprof::render
