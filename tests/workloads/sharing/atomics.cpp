#include <atomic>

#include "race.h"

struct alignas(128) Traffic {
  std::atomic<long> sent;
  alignas(kApart) std::atomic<long> received;
} traffic;

[[gnu::noinline]] void count_packet(int lane) {
  ++(lane == 0 ? traffic.sent : traffic.received);
}

int main() {
  race<count_packet>();
}
