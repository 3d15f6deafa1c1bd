#include "perf/plan/step_down.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "perf/plan/refusal.h"
#include "system/settings.h"

namespace memprof::perf {
namespace {

struct Concession {
  std::function<void(Counter&)> make;
  std::string note;
};

/// What could be given up, the least missed first.
std::vector<Concession> possible_concessions(const EventSpec& spec, const Target& target,
                                             const perf_event_attr& attr) {
  std::vector<Concession> list;
  list.push_back({[](Counter& counter) {
                    counter.attr.sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
                  },
                  "instruction latencies are not recorded; they need Linux 5.12"});
  if (!spec.precise_level && attr.precise_ip >= 2) {
    list.push_back({[](Counter& counter) { counter.attr.precise_ip = 1; },
                    spec.name + " runs at precise level 1, so each IP is one instruction late"});
  }
  if (!spec.user && !spec.kernel) {
    list.push_back({[&spec](Counter& counter) { exclude_kernel(*spec.pmu, counter.attr); },
                    "kernel code is not sampled; to include it, " + paranoid_remedy(1)});
  }
  if (spec.pmu->kind() == PmuKind::kIbsOp && !target.threads.empty()) {
    list.push_back({[](Counter& counter) { counter.whole_cpus = true; },
                    "before Linux 6.2 IBS cannot follow a process, so whole CPUs were sampled and "
                    "other processes' samples dropped"});
  }
  return list;
}

[[noreturn]] void fail_unavailable(const Kernel& kernel, const EventSpec& spec,
                                   const perf_event_attr& attr, int first_error, int last_error) {
  const bool ibs = spec.pmu->kind() == PmuKind::kIbsOp;
  if (last_error == EACCES || (ibs && first_error == EACCES)) {
    const std::string release = system::read_setting(kernel.sysctl_root() + "/kernel/osrelease");
    const bool needs_whole_cpus = ibs && ::strverscmp(release.c_str(), "6.2") < 0;
    const bool physical = (attr.sample_type & PERF_SAMPLE_PHYS_ADDR) != 0;
    const bool lacks_filter = ibs && !physical && spec.pmu->format("swfilt").empty();
    throw Unavailable(fmt::format("{} is not permitted to this user{}",
                                  physical ? "--phys-data" : (ibs ? "IBS" : spec.name),
                                  lacks_filter ? " before Linux 6.14" : ""),
                      paranoid_remedy(needs_whole_cpus ? 0 : 1));
  }
  if (last_error == ENXIO) {
    throw Unavailable("this virtual machine's PEBS cannot measure loads",
                      "use --source timer, or a bare-metal machine");
  }
  const std::string cause =
      fmt::format("the kernel refuses {} ({})", spec.name, errno_text(last_error));
  if (last_error == EBUSY) throw Unavailable(cause, "stop the profiler that holds the PMU");
  if (attr.freq == 0 && attr.sample_period < 256) throw Unavailable(cause, "give a larger -c");
  if (spec.precise_level) throw Unavailable(cause, "let memprof choose the precise level with :P");
  if (ibs && (spec.user || spec.kernel)) {
    throw Unavailable(cause, "drop the u or k, which IBS honours only since Linux 6.14");
  }
  throw Unavailable(cause, "use --source timer");
}

}  // namespace

void exclude_kernel(const Pmu& pmu, perf_event_attr& attr) {
  attr.exclude_kernel = 1;
  attr.exclude_callchain_kernel = (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
  if (!pmu.format("swfilt").empty()) pmu.set_term("swfilt", 1, attr);
}

// EINVAL does not say what was wrong, so each subset is tried, in the order of what it costs.
void step_down(Kernel& kernel, const EventSpec& spec, const Target& target, Counter& counter,
               std::vector<std::string>& notes) {
  const std::vector<Concession> concessions = possible_concessions(spec, target, counter.attr);
  int first_error = 0;
  int last_error = 0;
  for (unsigned subset = 0; subset < 1U << concessions.size(); ++subset) {
    Counter modest = counter;
    std::vector<std::string> given_up;
    for (size_t i = 0; i < concessions.size(); ++i) {
      if ((subset >> i & 1) == 0) continue;
      concessions[i].make(modest);
      given_up.push_back(concessions[i].note);
    }
    last_error = try_counter(kernel, modest, target);
    if (subset == 0) first_error = last_error;
    if (last_error != 0) continue;
    counter = modest;
    for (const std::string& note : given_up) {
      if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
    }
    return;
  }
  fail_unavailable(kernel, spec, counter.attr, first_error, last_error);
}

}  // namespace memprof::perf
