#pragma once

#include "analysis/picture/picture.h"

namespace memprof::analysis {

/// A place in a type of one recording.
struct NamedPlace {
  const Names* names = nullptr;  ///< Null if the type is not known.
  naming::TypedOffset place;
};

/// Lays out the costliest structs, and ties leaves to their fields. `places` has one for each leaf.
void add_layouts(EventPicture& picture, std::span<const NamedPlace> places, size_t most_layouts);

}  // namespace memprof::analysis
