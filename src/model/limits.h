#pragma once

#include <cstddef>

namespace memprof {

/// Of one struct or union. Finding a field takes time in proportion, so a binary's type is read no
/// further, and a recording that has a larger one is refused.
inline constexpr size_t kMaxMembers = 1 << 14;

}  // namespace memprof
