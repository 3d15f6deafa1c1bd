#pragma once

#include <functional>
#include <span>

#include "query/keys/filter.h"
#include "render/writers/result.h"

namespace memprof::render {

/// How much of the names `script_result` needs. People get fewer columns than programs.
naming::Detail script_detail(Audience audience);

/// A listing of the samples, a recording at a time and in time order. They are read as the result
/// is written, until `wanted` returns false.
Result script_result(std::span<const profile::Profile> profiles, const query::Filter& filter,
                     Audience audience, const std::function<bool()>& wanted);

}  // namespace memprof::render
