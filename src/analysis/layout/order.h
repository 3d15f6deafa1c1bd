#pragma once

// Other ways to lay a struct out. Each is nothing for a struct that its user cannot change, or
// whose present layout does not follow from the rules that are known here.

#include <optional>

#include "analysis/layout/layout.h"

namespace memprof::analysis {

/// An order must save this share of a visit's lines, or of the size, to be worth the edit.
inline constexpr double kLeastLayoutGain = 0.125;

/// The fields that are used together, side by side.
std::optional<Reordering> gathered_order(const Layout& layout);
/// The order with the fewest holes.
std::optional<Reordering> packed_order(const Layout& layout);
/// Only the fields that the heavy visits use.
std::optional<Reordering> hot_part(const Layout& layout);

bool saves_lines(const Layout& layout, const Reordering& order);
bool saves_bytes(const Layout& layout, const Reordering& order);
/// One that saves lines, or else bytes at no cost in lines, if there is one.
std::optional<Reordering> better_order(const Layout& layout);

}  // namespace memprof::analysis
