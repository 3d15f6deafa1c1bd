#pragma once

// The sentences for what the sharing analysis has found.

#include <cstdint>
#include <string>

#include "analysis/sharing/sharing.h"

namespace memprof::render {

std::string remedy_sentences(const analysis::ContendedLine& line, const analysis::Remedy& remedy,
                             uint32_t line_bytes);
/// The line's remedies, in their order. Empty for a line without names.
std::string remedy_sentences(const analysis::ContendedLine& line, uint32_t line_bytes);

/// The conclusion, and what to do if there is none.
std::string summary_sentences(const analysis::Sharing& sharing);

}  // namespace memprof::render
