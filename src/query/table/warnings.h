#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/recording.h"

namespace memprof::query {

/// What a run lost that could mislead, with the option that helps. `samples` says how many of each
/// event's it kept.
std::vector<std::string> loss_warnings(const Run& run, std::span<const uint64_t> samples);
std::vector<std::string> loss_warnings(const Recording& recording);

}  // namespace memprof::query
