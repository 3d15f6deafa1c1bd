#pragma once

// Runs two parties side by side, on different CPUs, until they have run together for long enough.
// If a crowded machine does not let them, or for under two thirds of the time, the program says
// that the lanes ran apart.

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <new>

#ifdef FIXED
inline constexpr size_t kApart = 128;
#else
inline constexpr size_t kApart = 8;
#endif

inline double now_seconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

inline double race_seconds() {
  const char* chosen = std::getenv("RACE_SECONDS");
  return chosen != nullptr ? std::strtod(chosen, nullptr) : 0.3;
}

/// Pins the caller to the first or the second CPU that it may use.
inline void take_lane(int lane) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) == 0 || lane-- != 0) continue;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    return;
  }
}

using Step = void (*)(int lane);

inline void repeat(Step step, int lane, double seconds) {
  for (const double end = now_seconds() + seconds; now_seconds() < end;) {
    for (int i = 0; i < 2000; ++i) step(lane);
  }
}

/// The milliseconds in which each lane has been on its CPU. Processes share it too.
struct Presence {
  static constexpr int kMilliseconds = 4096;

  double start = now_seconds();
  alignas(128) std::atomic<bool> seen[2][kMilliseconds];

  static Presence* make() {
    return new (mmap(nullptr, sizeof(Presence), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                     -1, 0)) Presence;
  }
};
inline Presence* const presence = Presence::make();

/// Repeats `step` for `race_seconds`, and on until the other lane has run beside this one for half
/// of that. It looks at the other's record so seldom that this adds no contention.
inline void race_in_lane(Step step, int lane) {
  constexpr int kLookEvery = 16;
  const double wanted = 1000 * race_seconds() / 2;
  int together = 0;
  int counted = 0;
  while (together < wanted || counted < 2 * wanted) {
    for (int i = 0; i < 1000; ++i) step(lane);
    const auto now = static_cast<int>(1000 * (now_seconds() - presence->start));
    if (now >= Presence::kMilliseconds || now > 12 * wanted) break;
    presence->seen[lane][now].store(true, std::memory_order_relaxed);
    if (now < counted + kLookEvery) continue;
    for (; counted < now; ++counted)
      together += presence->seen[0][counted] && presence->seen[1][counted] ? 1 : 0;
  }
  if (together < wanted || 3 * together < 2 * counted) std::puts("the lanes ran apart");
}

inline void run_lane(Step step, int lane) {
  take_lane(lane);
  race_in_lane(step, lane);
}

/// Runs `party` once in each lane, at the same time.
inline void side_by_side(Step party) {
  const auto start = [](void* function) -> void* {
    take_lane(1);
    (*static_cast<Step*>(function))(1);
    return nullptr;
  };
  pthread_t other = {};
  pthread_create(&other, nullptr, start, static_cast<void*>(&party));
  take_lane(0);
  party(0);
  pthread_join(other, nullptr);
}

template <Step First, Step Second = First>
void race() {
  side_by_side([](int lane) { race_in_lane(lane == 0 ? First : Second, lane); });
}
