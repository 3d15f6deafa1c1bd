#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "race.h"

struct Board {
  std::atomic<long> parent;
  alignas(kApart) std::atomic<long> child;
};
Board* board;

[[gnu::noinline]] void post(int lane) {
  ++(lane == 0 ? board->parent : board->child);
}

int main() {
  const int file = memfd_create("board", 0);
  if (ftruncate(file, sizeof(Board)) != 0) return 1;
  const int lane = fork() == 0 ? 1 : 0;
  // The child maps it once more, so that the two see it at different addresses.
  for (int i = 0; i <= lane; ++i) {
    board = static_cast<Board*>(
        mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  run_lane(post, lane);
  wait(nullptr);
}
