#pragma once

#include "analysis/layout/report.h"
#include "render/writers/result.h"

namespace memprof::render {

Result layout_result(const analysis::LayoutReport& layouts);

}  // namespace memprof::render
