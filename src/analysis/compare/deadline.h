#pragma once

#include <cstdint>
#include <span>

#include "profile/profile.h"

namespace memprof::analysis {

/// The round length of time, such as half a second, that the run or its busiest loop lasted. It is
/// 0 if neither lasted one. A program that does so run after run stops by the clock.
uint64_t round_length_ns(const profile::Profile& profile);

/// The one that nearly all of three or more runs have, or 0.
uint64_t common_deadline_ns(std::span<const uint64_t> round_lengths_ns);

}  // namespace memprof::analysis
