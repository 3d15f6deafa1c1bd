#include "support/machine.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "base/file.h"

namespace memprof::test {
namespace {

bool kernel_opens(perf_event_attr attr) {
  attr.size = sizeof attr;
  attr.sample_period = 1'000'000;
  attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
  return static_cast<bool>(
      Fd(static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0))));
}

}  // namespace

bool can_use_timer() {
  return kernel_opens({.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK});
}

bool has_breakpoints() {
  static uint64_t watched = 0;
  perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W};
  attr.bp_addr = reinterpret_cast<uintptr_t>(&watched);
  attr.bp_len = sizeof watched;
  return kernel_opens(attr);
}

bool kernel_counts_losses() {
  return kernel_opens({.type = PERF_TYPE_SOFTWARE,
                       .config = PERF_COUNT_SW_CPU_CLOCK,
                       .read_format = PERF_FORMAT_LOST});
}

bool ran_apart(std::string_view output) {
  return output.find("the lanes ran apart") != std::string_view::npos;
}

}  // namespace memprof::test
