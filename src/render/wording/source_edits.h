#pragma once

// Rewrites of a few lines of source. They go by the look of the text, in any language, and give
// nothing if it does not look as they expect.

#include <optional>
#include <string>
#include <vector>

#include "render/wording/source_text.h"

namespace memprof::render {

/// The two loops' heads the other way round, and then the line of the access.
std::vector<std::string> swapped_loops(const SourceText& text, uint32_t outer_line,
                                       uint32_t inner_line, uint32_t access_line);

/// "table[keys[i + 16]]", for the element of `variable` that the access's line reads `distance`
/// turns later. `loop_line` may be 0.
std::optional<std::string> later_element(const SourceText& text, std::string_view variable,
                                         uint32_t loop_line, uint32_t access_line,
                                         uint64_t distance);

}  // namespace memprof::render
