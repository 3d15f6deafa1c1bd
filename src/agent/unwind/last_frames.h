#pragma once

// A site is named by the first frame of the user's own, and only the recorder can tell which that
// is. So it says where walks may stop. A compiler's tens of thousands of stacks then become a few
// hundred short ones, whose rules and origins stay in the cache.

namespace memprof::agent {

/// Acts on what the recorder has said since the last call.
void learn_last_frames();
/// What it says of the origins so far does not concern the code that is loaded now.
void disregard_earlier_origins();

}  // namespace memprof::agent
