#pragma once

// Runs two parties side by side, on different CPUs, for a fixed time.

#include <pthread.h>
#include <sched.h>

#include <cstddef>
#include <cstdlib>
#include <ctime>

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

inline void run_lane(Step step, int lane) {
  take_lane(lane);
  repeat(step, lane, race_seconds());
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
  side_by_side([](int lane) { repeat(lane == 0 ? First : Second, lane, race_seconds()); });
}
