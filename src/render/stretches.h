#pragma once

#include <functional>
#include <string>

#include "analysis/rows.h"
#include "render/grid.h"

namespace memprof::render {

/// Writes what `append` makes of each row from `first` up to `end`. There may be millions, so
/// threads format a stretch each, and the stretches are written in order.
void write_rows(const analysis::Rows& rows, size_t first, size_t end,
                const std::function<void(const analysis::Row&, std::string&)>& append,
                const Sink& out);

}  // namespace memprof::render
