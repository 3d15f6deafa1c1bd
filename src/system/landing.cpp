#include "system/landing.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <numeric>
#include <vector>

#include "base/clock.h"

namespace memprof::system {
namespace {

constexpr uint32_t kLandingsWanted = 200;
constexpr uint32_t kFewestLandings = 50;
/// A core retires no more instructions at once.
constexpr size_t kFarthestLanding = 8;
/// It is ignored by default, so one that another process sends meanwhile is not missed.
constexpr int kLandingSignal = SIGURG;

constinit std::atomic<uint64_t> landed_at = 0;

/// Interrupts this thread on request, and notes where.
class Interrupter {
 public:
  Interrupter() {
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      landed_at = arch::frame_of(*static_cast<ucontext_t*>(context)).ip;
    };
    ::sigaction(kLandingSignal, &action, &old_action_);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, kLandingSignal);
    ::pthread_sigmask(SIG_UNBLOCK, &own, &old_mask_);
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kLandingSignal;
    event._sigev_un._tid = ::gettid();
    has_timer_ = ::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  }
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter() {
    if (has_timer_) ::timer_delete(timer_);
    ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
    ::sigaction(kLandingSignal, &old_action_, nullptr);
  }

  bool arm(long delay_ns) const {
    landed_at = 0;
    const itimerspec once = {{}, {0, delay_ns}};
    return has_timer_ && ::timer_settime(timer_, 0, &once, nullptr) == 0;
  }

 private:
  struct sigaction old_action_ = {};
  sigset_t old_mask_ = {};
  timer_t timer_ = {};
  bool has_timer_ = false;
};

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

}  // namespace

LandingCounts count_landings() {
  constexpr uint64_t kHopsAtOnce = 512;
  constexpr long kLongestDelayNs = 3'200'000;
  const std::vector<ScatteredLink> chain = scattered_chain();
  const void* link = chain.data();
  const Interrupter interrupter;
  const uint64_t deadline_ns = monotonic_ns() + 2 * kSecondNs;
  LandingCounts counts = {};
  long delay_ns = 100'000;
  for (uint32_t total = 0, strays = 0;
       total < kLandingsWanted && monotonic_ns() < deadline_ns && interrupter.arm(delay_ns);) {
    while (landed_at == 0 && monotonic_ns() < deadline_ns)
      link = arch::memprof_chase(link, kHopsAtOnce);
    const uint64_t place = (landed_at - reinterpret_cast<uintptr_t>(arch::memprof_chase_loop)) / 4;
    if (place < counts.size()) {
      ++counts[(place + counts.size() - arch::kChaseLoad) % counts.size()];
      ++total;
      strays = 0;
    } else if (++strays > 1) {
      // On a slow machine the timer fires before the call that sets it has returned.
      delay_ns = std::min(2 * delay_ns, kLongestDelayNs);
    }
  }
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
