#pragma once

// The self-test's workload. Its parts are named threads and named mappings, which a report can tell
// even if memprof has been stripped.

namespace memprof::cli {

/// The option of `doctor` that runs the workload.
inline constexpr const char* kWorkloadOption = "--run-workload";

/// A thread, and the only data that it spends time on.
struct WorkloadPart {
  const char* thread;
  const char* mapping;
};

/// Touches each page for the first time.
inline constexpr WorkloadPart kFilling = {"fill", "self-test-chain"};
/// Loads only, and always misses the first two caches.
inline constexpr WorkloadPart kFarChase = {"far-chase", "self-test-chain"};
/// Loads only, and always hits the first cache.
inline constexpr WorkloadPart kNearChase = {"near-chase", "self-test-ring"};
/// Stores only.
inline constexpr WorkloadPart kScatter = {"scatter", "self-test-slots"};
/// Two threads that each update their own word of one line. It takes two CPUs.
inline constexpr WorkloadPart kCounting = {"count", "self-test-counters"};

/// Runs the parts in turn, for about two seconds.
void run_self_test_workload();

}  // namespace memprof::cli
