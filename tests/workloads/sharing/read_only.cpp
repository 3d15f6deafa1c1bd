#include "race.h"

alignas(128) volatile long settings[8];

[[gnu::noinline]] void consult(int lane) {
  if (settings[lane] + settings[2] + settings[3] != 0) std::abort();
}

int main() {
  race<consult>();
}
