#pragma once

#include <cstddef>
#include <functional>

namespace memprof {

/// The CPUs that this process may use, or $MEMPROF_THREADS.
size_t worker_count();

/// Calls `work(worker, index)` once for each index below `count`, from `workers` threads numbered
/// from 0, of which the caller is the first. If calls throw, that of the lowest index is rethrown.
void parallel_for(size_t count, size_t workers, const std::function<void(size_t, size_t)>& work);

}  // namespace memprof
