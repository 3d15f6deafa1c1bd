#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "race.h"

alignas(128) std::atomic<long> totals[2];

[[gnu::noinline]] void add_up(int lane) {
  ++totals[lane];
}

int main() {
  run_lane(add_up, fork() == 0 ? 1 : 0);
  wait(nullptr);
}
