#pragma once

#include "render/writers/write.h"

namespace memprof::render {

/// Prints a list that has columns as aligned text. List::rows decide the widths. A later cell that
/// is too wide pushes the rest of its line along, as far as there is room.
void write_grid(const List& table, const TextStyle& style, const Emit& emit);

}  // namespace memprof::render
