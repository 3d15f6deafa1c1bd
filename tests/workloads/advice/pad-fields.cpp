// Two threads each have a counter in one struct.

#include <atomic>
#include <thread>

#include "common.h"

struct alignas(64) Traffic {
  std::atomic<uint64_t> sent;
#ifdef CURED
  alignas(64)
#endif
      std::atomic<uint64_t> received;
};

static Traffic traffic;

int main() {
  std::thread sender([] {
    for (int i = 0; i < 30'000'000; ++i) ++traffic.sent;
  });
  for (int i = 0; i < 30'000'000; ++i) ++traffic.received;
  sender.join();
  return finish(traffic.sent + traffic.received);
}
