#include <atomic>

#include "race.h"

struct alignas(128) Meter {
  volatile long step = 1;
  alignas(kApart) std::atomic<unsigned long> total;
} meter;

[[gnu::noinline]] void measure(int /*lane*/) {
  unsigned long sum = 0;
  for (int i = 0; i < 40; ++i) sum = sum * 3 + meter.step;
  meter.total += sum;
}

int main() {
  race<measure>();
}
