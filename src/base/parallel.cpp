#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace memprof {

size_t worker_count() {
  // Each worker has buffers and a table of its own; more than this add memory, and little speed.
  constexpr int kMostWorkers = 16;
  if (const char* chosen = std::getenv("MEMPROF_THREADS"); chosen != nullptr && *chosen != '\0') {
    const auto count = parse_unsigned(chosen);
    if (!count || *count == 0 || *count > 256) {
      fail_usage("MEMPROF_THREADS is '{}'; give a number from 1 to 256", chosen);
    }
    return *count;
  }
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return kMostWorkers;
  return std::min(CPU_COUNT(&cpus), kMostWorkers);
}

void parallel_for(size_t count, size_t workers, const std::function<void(size_t, size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  size_t failed_index = count;
  const auto run = [&](size_t worker) {
    for (size_t index = next++; index < count; index = next++) {
      try {
        work(worker, index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index > failed_index) continue;
        failed_index = index;
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (size_t worker = 1; worker < std::min(workers, count); ++worker) {
      threads.emplace_back(run, worker);
    }
    run(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace memprof
