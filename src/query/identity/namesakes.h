#pragma once

// Namesakes are different things that have one short label: the static `table` of two files, two
// overloads of `insert`, line 4 of net/util.c and of disk/util.c.

#include <cstdint>
#include <span>
#include <vector>

#include "query/identity/identity.h"

namespace memprof::query {

/// Lengthens equal labels until they differ, and leaves the others as they are. It adds
/// what it takes of: parameters, the end of the file's path, the end of the module's, and a number.
/// No two of `identities` are equal.
void tell_apart(std::span<Identity> identities);

inline constexpr size_t kUnpaired = SIZE_MAX;

/// Says which namesake of one recording is which of another: for each of `after`, its index in
/// `before` or kUnpaired. Within one build of a binary, origins are exact. Between builds, folders,
/// files and signatures may all have changed, so the most alike pair first and the rest in order.
std::vector<size_t> pair_namesakes(std::span<const Identity> before,
                                   std::span<const Identity> after);

}  // namespace memprof::query
