#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/memprof/message.h"

namespace memprof::formats {

/// One zstd frame that states its size.
std::string compress(std::string_view bytes);

/// Unpacks a frame that must fill `out` exactly.
void decompress_into(std::string_view frame, std::span<char> out);
/// Unpacks a frame, charging its size to `budget` first.
std::string decompress(std::string_view frame, MemoryBudget& budget);

}  // namespace memprof::formats
