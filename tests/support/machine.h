#pragma once

// What this machine can do. These ask the kernel or the workload, and never memprof, so that a
// fault in memprof fails a test instead of skipping it.

#include <string_view>

namespace memprof::test {

/// Whether this user may sample a clock through perf events.
bool can_use_timer();
/// Whether this user may set hardware breakpoints.
bool has_breakpoints();
/// Whether a perf event can be asked how many samples it has lost, as since Linux 6.0.
bool kernel_counts_losses();

/// By what one or more runs of a program in workloads/sharing have printed: whether its two threads
/// ever lacked the CPUs to run at the same time.
bool ran_apart(std::string_view output);

}  // namespace memprof::test

#define SKIP_WITHOUT_TIMER() \
  if (!::memprof::test::can_use_timer()) GTEST_SKIP() << "perf_event_open is refused here"
#define SKIP_WITHOUT_BREAKPOINTS() \
  if (!::memprof::test::has_breakpoints()) GTEST_SKIP() << "there are no debug registers here"
#define SKIP_IF_RAN_APART(output) \
  if (::memprof::test::ran_apart(output)) GTEST_SKIP() << "the threads had no two CPUs at once"
