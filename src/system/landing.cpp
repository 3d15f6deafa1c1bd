#include "system/landing.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>
#include <vector>

#include "base/clock.h"

namespace memprof::system {
namespace {

constexpr uint32_t kLandingsWanted = 200;
constexpr uint32_t kFewestLandings = 50;
/// A core retires no more instructions at once.
constexpr size_t kFarthestLanding = 8;

constinit std::atomic<uint64_t> landed_at = 0;

void note_where_alarms_land() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    landed_at = arch::frame_of(*static_cast<ucontext_t*>(context)).ip;
  };
  ::sigaction(SIGALRM, &action, nullptr);
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGALRM);
  ::sigprocmask(SIG_SETMASK, &others, nullptr);
}

bool set_alarm(long delay_us) {
  landed_at = 0;
  const itimerval once = {{}, {0, delay_us}};
  return ::setitimer(ITIMER_REAL, &once, nullptr) == 0;
}

struct alignas(64) ScatteredLink {
  const ScatteredLink* next;
};

/// One cycle through 32 MiB, in the order of a congruential generator with a full period.
std::vector<ScatteredLink> scattered_chain() {
  constexpr size_t kLinks = 1 << 19;
  std::vector<ScatteredLink> links(kLinks);
  for (size_t i = 0; i < kLinks; ++i) links[i].next = &links[(i * 324'733 + 12'345) % kLinks];
  return links;
}

void interrupt_chase(LandingCounts& counts) noexcept {
  constexpr uint64_t kHopsAtOnce = 512;
  constexpr long kLongestDelayUs = 3200;
  const std::vector<ScatteredLink> chain = scattered_chain();
  const void* link = chain.data();
  note_where_alarms_land();
  const uint64_t deadline_ns = monotonic_ns() + 2 * kSecondNs;
  long delay_us = 100;
  for (uint32_t total = 0, strays = 0;
       total < kLandingsWanted && monotonic_ns() < deadline_ns && set_alarm(delay_us);) {
    while (landed_at == 0 && monotonic_ns() < deadline_ns)
      link = arch::memprof_chase(link, kHopsAtOnce);
    const uint64_t place = (landed_at - reinterpret_cast<uintptr_t>(arch::memprof_chase_loop)) / 4;
    if (place < counts.size()) {
      ++counts[(place + counts.size() - arch::kChaseLoad) % counts.size()];
      ++total;
      strays = 0;
    } else if (++strays > 1) {
      // On a slow machine the timer fires before the call that sets it has returned.
      delay_us = std::min(2 * delay_us, kLongestDelayUs);
    }
  }
}

}  // namespace

// A child does it, so that memprof's own signals, timers and memory stay as they are.
LandingCounts count_landings() {
  void* shared = ::mmap(nullptr, sizeof(LandingCounts), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return {};
  const pid_t child = ::fork();
  if (child == 0) {
    interrupt_chase(*static_cast<LandingCounts*>(shared));
    ::_exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  const LandingCounts counts = *static_cast<LandingCounts*>(shared);
  ::munmap(shared, sizeof counts);
  return counts;
}

std::optional<arch::Landing> judge_landings(const LandingCounts& counts) {
  constexpr double kLeastGathered = 0.4;
  constexpr double kNegligible = 0.15;
  const auto beyond = counts.begin() + kFarthestLanding + 1;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  // Every instruction takes some time of its own. The load's is what exceeds that.
  const double own =
      std::accumulate(beyond, counts.end(), 0.0) / static_cast<double>(counts.end() - beyond);
  const double gathered = total - own * static_cast<double>(counts.size());
  if (total < kFewestLandings || gathered < kLeastGathered * total) return std::nullopt;

  arch::Landing landing = arch::kOnTheAccess;
  landing.usual = static_cast<uint8_t>(std::max_element(counts.begin(), beyond) - counts.begin());
  if (counts[0] - own < kNegligible * gathered && landing.usual != 0) landing.nearest = 1;
  for (double left = gathered - (counts[0] - own);
       left > kNegligible * gathered && landing.farthest < kFarthestLanding;)
    left -= counts[++landing.farthest] - own;
  return landing;
}

std::optional<arch::Landing> interrupt_landing() {
  static const std::optional<arch::Landing> landing =
      arch::kLandingIsKnown ? arch::Landing() : judge_landings(count_landings());
  return landing;
}

}  // namespace memprof::system
