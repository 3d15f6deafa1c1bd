#pragma once

#include <cstdint>
#include <string_view>

namespace memprof::naming {

enum class Language : uint8_t { kC, kCpp, kRust, kGo, kFortran };

/// By the extension of a source file. One that says nothing, or no file, counts as C.
Language language_of(std::string_view path);

}  // namespace memprof::naming
