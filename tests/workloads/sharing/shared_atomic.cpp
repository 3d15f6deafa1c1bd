#include <atomic>

#include "race.h"

struct alignas(128) Tickets {
  std::atomic<long> next;
} tickets[2];

[[gnu::noinline]] void draw(int lane) {
  ++tickets[kApart > 64 ? lane : 0].next;
}

int main() {
  race<draw>();
}
