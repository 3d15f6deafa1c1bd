#pragma once

#include <functional>
#include <string>

#include "query/table/rows.h"
#include "render/writers/result.h"

namespace memprof::render {

/// Writes what `append` makes of each row from `first` up to `end`. There may be millions, so
/// threads format a stretch each, and the stretches are written in order.
void write_rows(const query::Rows& rows, size_t first, size_t end,
                const std::function<void(const query::Row&, std::string&)>& append,
                const Emit& emit);

}  // namespace memprof::render
