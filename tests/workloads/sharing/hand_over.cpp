#include <atomic>

#include "race.h"

alignas(128) std::atomic<long> stages[2];
alignas(128) pthread_barrier_t turn_ended;

[[gnu::noinline]] void process(int lane) {
  ++stages[lane];
}

int main() {
  pthread_barrier_init(&turn_ended, nullptr, 2);
  side_by_side([](int lane) {
    constexpr int kTurns = 10;
    for (int turn = 0; turn < kTurns; ++turn) {
      if (turn % 2 == lane) repeat(process, lane, race_seconds() / kTurns);
      pthread_barrier_wait(&turn_ended);
    }
  });
}
