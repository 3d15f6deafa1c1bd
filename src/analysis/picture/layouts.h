#pragma once

#include "analysis/picture/picture.h"

namespace memprof::analysis {

/// Where a leaf lies in its type.
struct NamedPlace {
  const profile::Profile* profile = nullptr;  ///< Null if the type is not known.
  naming::TypedOffset at;

  TypedPlace typed() const { return {&profile->names(), at}; }
  const Type& type() const { return *profile->names().type(at.type); }
};

/// Lays out the costliest structs, and ties leaves to their fields. `places` has one for each leaf.
void add_layouts(EventPicture& picture, const query::Directory& directory,
                 std::span<const NamedPlace> places, size_t most_layouts);

}  // namespace memprof::analysis
