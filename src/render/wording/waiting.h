#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/waiting/bound.h"
#include "analysis/waiting/object_use.h"

namespace memprof::render {

/// The verdict that opens a report. `functions` are the costliest, under the key `sym`, if known.
std::string bottleneck_sentences(const query::Table& table, const analysis::TimeSplit& split,
                                 const query::Table* functions);

/// "L1", "L2", "L3" or "memory".
std::string_view level_name(analysis::CacheLevel level);

/// How an object is used, as in "A pointer chase over 64 MiB, beyond the caches ...".
std::string use_sentence(const analysis::ObjectUse& use);

}  // namespace memprof::render
