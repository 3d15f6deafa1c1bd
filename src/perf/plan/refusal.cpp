#include "perf/plan/refusal.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/text.h"
#include "system/settings.h"

namespace memprof::perf {
namespace {

int64_t paranoid_level(const Kernel& kernel) {
  return system::read_sysctl(kernel.sysctl_root(), "perf_event_paranoid").value_or(2);
}

std::string descriptor_remedy(size_t needed) {
  constexpr size_t kOwnDescriptors = 1024;
  rlimit limit = {};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return fmt::format(
      "raise the hard limit, as ulimit -n alone cannot: sudo prlimit --pid $$ --nofile={}",
      kOwnDescriptors + std::max<size_t>(needed, limit.rlim_max));
}

}  // namespace

OutOfDescriptors::OutOfDescriptors(size_t needed)
    : Unavailable(
          needed == 0
              ? "out of descriptors"
              : fmt::format("out of descriptors: the events take {}, one for each thread and CPU",
                            needed),
          descriptor_remedy(needed)) {}

std::string paranoid_remedy(int level) {
  return fmt::format("run: sudo sysctl kernel.perf_event_paranoid={}", level);
}

void fail_closed(const Kernel& kernel, int error) {
  if (error == EMFILE || error == ENFILE || error == ENOMEM) {
    fail_to_open(kernel, "perf events", error, 0);
  }
  const auto level = system::read_sysctl(kernel.sysctl_root(), "perf_event_paranoid");
  if (error == EACCES && level > 2) {
    throw Refused(fmt::format("perf_event_paranoid is {}, which forbids perf_event_open", *level),
                  paranoid_remedy(2));
  }
  if (error == ENOSYS && !level) {
    throw Refused("this kernel has no perf_event_open",
                  "use --source signal, or a kernel built with CONFIG_PERF_EVENTS");
  }
  throw Refused(fmt::format("perf_event_open is refused ({})", errno_text(error)),
                "allow it in the container or security policy (docker run --cap-add PERFMON), "
                "or use --source signal");
}

void fail_to_open(const Kernel& kernel, std::string_view what, int error, pid_t pid) {
  const bool denied = error == EACCES || error == EPERM;
  if (denied && pid == -1) {
    fail("sampling {} is not permitted while perf_event_paranoid is {}; {}", what,
         paranoid_level(kernel), paranoid_remedy(0));
  }
  if (denied) fail("not permitted to sample process {}; run memprof as its owner, or as root", pid);
  if (error == EMFILE) throw OutOfDescriptors();
  fail("the kernel refuses {}: {}; `memprof doctor` shows what works here", what,
       errno_text(error));
}

void fail_to_map(size_t pages, size_t cpus, int error) {
  const std::string rings =
      fmt::format("a ring of {} for each of {} CPUs", format_bytes(pages * page_bytes()), cpus);
  if (error != EPERM) fail("cannot map {}: {}; give a smaller -m", rings, errno_text(error));
  fail("the locked-memory limit has no room for {}; {}raise it with ulimit -l", rings,
       pages > 1 ? "give a smaller -m, or " : "");
}

}  // namespace memprof::perf
