#pragma once

namespace memprof::agent {

/// Follows the functions that jemalloc, tcmalloc and mimalloc have beside malloc's family, such as
/// mallocx and tc_free. Once, when all of the program's first modules have been relocated.
void follow_allocator_extras();

}  // namespace memprof::agent
