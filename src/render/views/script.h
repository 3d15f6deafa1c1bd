#pragma once

#include <functional>
#include <span>

#include "query/keys/filter.h"
#include "render/writers/grid.h"

namespace memprof::render {

/// How much of the names `write_script` needs.
naming::Detail script_detail(Format format);

/// Writes a line for each sample, a recording at a time and in time order. JSON is one object a
/// line. It stops early when `wanted` returns false.
void write_script(std::span<const profile::Profile> profiles, const query::Filter& filter,
                  Format format, const Sink& out, const std::function<bool()>& wanted);

}  // namespace memprof::render
