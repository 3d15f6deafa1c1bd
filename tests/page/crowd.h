#pragma once

#include "profile/profile.h"

namespace memprof::test {

/// The worst case for the page's size: random samples over more objects, fields, lines, levels and
/// latencies than it can keep, all with long names. The samples are made as they are read.
profile::Profile crowded_profile(size_t sample_count);

}  // namespace memprof::test
