#include <cstdint>

#include "race.h"

struct alignas(kApart) Tally {
  volatile long value;
};
Tally* tallies[2];

[[gnu::noinline]] void bump(int lane) {
  tallies[lane]->value = tallies[lane]->value + 1;
}

int main() {
  // Small blocks come in a row, so one of the first few pairs shares a line unless they are padded.
  const auto line_of = [](const Tally* tally) { return reinterpret_cast<uintptr_t>(tally) / 64; };
  for (int i = 0; i < 16 && (i < 2 || line_of(tallies[0]) != line_of(tallies[1])); ++i) {
    tallies[0] = tallies[1];
    tallies[1] = new Tally{};
  }
  race<bump>();
}
