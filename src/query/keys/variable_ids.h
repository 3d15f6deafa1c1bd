#pragma once

// The ids of the keys that name data as its programmer does.

#include "query/keys/label_id.h"

namespace memprof::query {

/// The one rule for what a variable is. The first that applies: a variable on the stack, a global,
/// the variable of the block's site, the one that the instruction's pointer came from, the type in
/// its place, the object.
LabelId variable_id(profile::View& view, size_t i);
void part_ids(profile::View& view, std::span<LabelId> out);

/// The id of the place that an id of kind kTypeIn has; nothing for the heap at large.
std::optional<LabelId> place_in(LabelId type_in);

}  // namespace memprof::query
