#include <atomic>

#include "race.h"

struct Job {
  std::atomic<long> steps[2];
};
alignas(128) Job* job;
alignas(128) pthread_barrier_t job_ready;

[[gnu::noinline]] void work_on_job(int lane) {
  ++job->steps[lane];
}

int main() {
  pthread_barrier_init(&job_ready, nullptr, 2);
  // The turns are about as short as the sampling period, so only the block's lifetime tells them
  // from a race. One thread allocates, which makes malloc return the same address each time.
  side_by_side([](int lane) {
    constexpr double kTurnSeconds = 0.0003;
    const auto turns = static_cast<int>(race_seconds() / kTurnSeconds / 2);
    for (int turn = 0; turn < turns; ++turn) {
      if (lane == 0) job = new Job{};
      pthread_barrier_wait(&job_ready);
      if (turn % 2 == lane) repeat(work_on_job, lane, kTurnSeconds);
      pthread_barrier_wait(&job_ready);
      if (lane == 0) delete job;
    }
  });
}
