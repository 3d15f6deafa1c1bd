#pragma once

#include <cstddef>

namespace memprof::agent {

/// What stands behind memprof/annotate.h.
void serve_request(int request, const void* start, size_t size, const char* name);

}  // namespace memprof::agent
